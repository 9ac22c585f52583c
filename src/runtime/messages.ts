/** Messages that quote a server, which may have put a link in them. */

/** Let's Encrypt's link to resume paused names holds up to 15 of them, in base64. */
const longestLink = 8192;

/** Cuts a text to `most` characters, but keeps its last link whole and on top of that: a part of a link is of no use. */
export function shortened(text: string, most: number): string {
  if (text.length <= most) return text;
  const last = [...text.matchAll(/https?:\/\/\S+/g)].at(-1);
  if (!last || last[0].length > longestLink) return `${text.slice(0, most)}...`;
  const cut = (part: string, room: number): string => (part.length > room ? `${part.slice(0, room)}... ` : part);
  const before = cut(text.slice(0, last.index), most);
  const after = cut(text.slice(last.index + last[0].length), Math.max(most - before.length, 1));
  return (before + last[0] + after).trimEnd();
}
