// Runs before packing: the compiler leaves the output of a source file that was since removed.
import { rmSync } from 'node:fs'

for (const folder of ['dist', 'pkg']) rmSync(folder, { recursive: true, force: true })
