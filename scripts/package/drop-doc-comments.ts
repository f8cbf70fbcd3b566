import { readFileSync, writeFileSync } from 'node:fs'
import ts from 'typescript'
import { compiledFiles } from './redirect-imports.ts'

function withoutDocComments(file: string, text: string): string {
  let kept = ''
  let end = 0
  // The parser finds them, because a string may hold text that looks like a comment.
  function visit(node: ts.Node): void {
    for (const comment of ts.getLeadingCommentRanges(text, node.pos) ?? []) {
      // A mark for bundlers, such as `@__PURE__`, opens with one star and stays.
      if (comment.pos < end || !text.startsWith('/**', comment.pos)) continue
      kept += text.slice(end, comment.pos)
      end = comment.end + text.slice(comment.end).search(/\S|$/)
    }
    ts.forEachChild(node, visit)
  }
  visit(ts.createSourceFile(file, text, ts.ScriptTarget.Latest))
  return kept + text.slice(end)
}

/** Editors read doc comments from dist/types/, so their copies in the JavaScript would only take the user's disk. */
export function dropDocComments(): void {
  for (const file of compiledFiles()) {
    const original = readFileSync(file, 'utf8')
    const text = withoutDocComments(file, original)
    if (text !== original) writeFileSync(file, text)
  }
}
