/** Quotes text that could pass for several columns, or for none. */
export const column = (text: string | undefined): string =>
  text === undefined ? '-' : /^(?!-$)[!#-~]+$/.test(text) ? text : JSON.stringify(text)
