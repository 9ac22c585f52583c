/** Small parts of messages. */

export const counted = (count: number, noun: string): string =>
  `${String(count).replace(/\B(?=(\d{3})+$)/g, ',')} ${noun}${count === 1 ? '' : 's'}`;

export const firstFew = (names: string[], most = 3): string =>
  names.slice(0, most).join(', ') + (names.length > most ? ` and ${names.length - most} more` : '');

export const shellWord = (text: string): string =>
  /^[-\w./]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;

/** Punctuation right after a link with a path would be copied with it. */
export const endsInLink = (text: string): boolean =>
  /^\W?https?:\/\/[^/]+\/./.test(text.slice(text.lastIndexOf(' ') + 1));

export const asSentence = (text: string): string => (/[.?!]$/.test(text) || endsInLink(text) ? text : `${text}.`);
