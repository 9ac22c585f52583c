/** Nothing is written that could not be read back. A folder keeps to the limits of an API server, so that it can move to one. */
import { annotations } from '../../api/annotations.ts';
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { isFields } from '../../runtime/merge-patch.ts';
import { readCurrent } from '../secret/current.ts';
import { isTemporary } from '../secret/temporary.ts';
import { refuse, type Proposal } from './proposal.ts';

const [mostData, mostAnnotations] = [2 ** 20, 2 ** 18];

function tooLarge(name: string, part: string, sizes: [string, number][], most: number): Diagnostic | undefined {
  const total = sizes.reduce((sum, [, size]) => sum + size, 0);
  if (total <= most) return undefined;
  const [largest] = sizes.reduce((a, b) => (b[1] > a[1] ? b : a));
  const kib = (bytes: number): string => `${Math.ceil(bytes / 1024)} KiB`;
  return warning(
    'TooLarge',
    `${part} of ${name} would take ${kib(total)}, and the limit is ${kib(most)}. The largest is "${largest}": make it smaller, or leave something out.`,
  );
}

const sizesOf = (map: unknown, encoding: BufferEncoding, withKeys = false): [string, number][] =>
  Object.entries(isFields(map) ? map : {}).flatMap(([key, value]) =>
    typeof value === 'string' ? [[key, Buffer.byteLength(value, encoding) + (withKeys ? key.length : 0)]] : [],
  );

export function form({ name, type, after, intent }: Proposal): Diagnostic | undefined {
  if (!after || intent.for === 'manifest') return undefined;
  const values = [
    ...sizesOf(after.data, type === 'secret' ? 'base64' : 'utf8'),
    ...sizesOf(after.binaryData, 'base64'),
  ];
  const notes = sizesOf(after.metadata.annotations, 'utf8', true);
  const fault =
    tooLarge(name, 'The data', values, mostData) ?? tooLarge(name, 'The annotations', notes, mostAnnotations);
  if (fault ?? intent.for !== 'certificate') return fault;
  const written = readCurrent(after);
  return written.lastRecord || isTemporary(written)
    ? undefined
    : refuse(`The annotation ${annotations.record} of ${name} would not read.`);
}
