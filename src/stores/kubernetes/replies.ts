/** Reads what the API server sends: JSON bodies, streams of JSON lines, and its errors. */
import { StringDecoder } from 'node:string_decoder';
import { StoreError, type Change, type Resource, type StoreErrorCode } from '../../runtime/store.ts';

interface Status {
  code?: number;
  message?: string;
  details?: { causes?: { reason?: string }[] };
}

/** Many times what etcd stores, which is 1.5 MiB by default. */
export const largestObject = 32 * 2 ** 20;

export const tooLarge = (): StoreError =>
  new StoreError('Unavailable', 'The reply from the API server is larger than the limit of 32 MiB for one object.');

/** The parser's own error quotes the text, which may be a Secret. */
export function parseReply(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new StoreError('Unavailable', 'The reply from the API server is not JSON.');
  }
}

/** Takes chunks that may end anywhere, even inside a character, and hands over whole lines. */
export function lineReader(take: (line: string) => void): (chunk: Buffer) => void {
  const decoder = new StringDecoder('utf8');
  let partial = '';
  return (chunk) => {
    const lines = decoder.write(chunk).split('\n');
    lines[0] = partial + (lines[0] ?? '');
    partial = lines.pop() ?? '';
    for (const line of lines) if (line.trim()) take(line);
    if (partial.length > largestObject) throw tooLarge();
  };
}

/** One line of a watch. */
export function changeOf(line: string): Change {
  const { type, object } = (parseReply(line) ?? {}) as { type?: unknown; object?: Partial<Resource> };
  // The status line said 200 long ago, so an error such as 410 comes as an event.
  if (type === 'ERROR') throw errorOf(object as Status);
  const { name, resourceVersion: version } = object?.metadata ?? {};
  if (type === 'BOOKMARK' && typeof version === 'string') return { type: 'bookmark', version };
  const known = type === 'ADDED' || type === 'MODIFIED' || type === 'DELETED';
  if (!known || typeof name !== 'string')
    throw new StoreError('Unavailable', 'The API server sent an event that is none.');
  return { type: type === 'DELETED' ? 'delete' : 'put', object: object as Resource };
}

function errorOf({ code = 500, message = `HTTP status ${code}`, details }: Status): StoreError {
  const causes = details?.causes?.map(({ reason }) => reason) ?? [];
  const codes: Record<number, StoreErrorCode> = {
    404: 'NotFound',
    409: 'Conflict',
    410: 'Expired',
    429: 'Unavailable',
  };
  // A rejected patch, or an admission webhook, may quote the Secret that was sent.
  const text = message.replace(/[A-Za-z0-9+/]{60,}={0,2}/g, '(left out)').slice(0, 600);
  if (causes.includes('NamespaceTerminating')) return new StoreError('NamespaceTerminating', text);
  // After a restore of etcd, the version that we ask for lies in the server's future.
  if (causes.includes('ResourceVersionTooLarge')) return new StoreError('Expired', text);
  return new StoreError(codes[code] ?? (code < 500 ? 'Refused' : 'Unavailable'), text);
}

export function errorOfReply(code: number, body: string): StoreError {
  try {
    const { message, details } = parseReply(body) as Status;
    return errorOf({ code, message, details });
  } catch {
    return errorOf({ code });
  }
}
