/** Writes the canonical spelling of a valid JSON number. Returns its length, or 0 if the number is refused. */
export declare function respellNumber(start: usize, length: usize, target: usize): usize
