/** Makes RSA keys, which are slow, away from the event loop. */
import { execFile } from 'node:child_process';
import { generateKeyPair, type ED25519KeyPairOptions } from 'node:crypto';
import { availableParallelism } from 'node:os';
import { promisify } from 'node:util';
import { KeyLine, type Ticket } from './key-line.ts';

interface DerPair {
  publicKey: Buffer;
  privateKey: Buffer;
}

export const asDer: ED25519KeyPairOptions<'der', 'der'> = {
  publicKeyEncoding: { format: 'der', type: 'spki' },
  privateKeyEncoding: { format: 'der', type: 'pkcs8' },
};

/**
 * One more than there are cores, so that none idles while the event loop is too busy to start the next key. The thread
 * pool also serves file and DNS calls, so one of its threads is left free.
 */
export const rsaThreads: number = Math.max(
  Math.min(availableParallelism() + 1, (Number.parseInt(process.env.UV_THREADPOOL_SIZE ?? '') || 4) - 1),
  1,
);
const line = new KeyLine(rsaThreads);
/** Each takes a process and a core. The second is for another namespace. */
const largeLine = new KeyLine(2);

/** Above this size, a key can take a minute. */
export const largestQuickRsa = 4096;

const onThreadPool = (modulusLength: number): Promise<DerPair> =>
  promisify(generateKeyPair)('rsa', { modulusLength, ...asDer });

/** Node cannot exit while a thread is making a key, but it can end a child. */
async function inChildProcess(modulusLength: number, signal: AbortSignal | undefined): Promise<DerPair> {
  const script = `const { publicKey, privateKey } = require('node:crypto').generateKeyPairSync('rsa', ${JSON.stringify({ modulusLength, ...asDer })});
    process.stdout.write(publicKey.toString('hex') + ' ' + privateKey.toString('hex'));`;
  const { stdout } = await promisify(execFile)(process.execPath, ['-e', script], { signal });
  const [publicKey = '', privateKey = ''] = stdout.split(' ');
  return { publicKey: Buffer.from(publicKey, 'hex'), privateKey: Buffer.from(privateKey, 'hex') };
}

export function generateRsa(size: number, ticket: Ticket): Promise<DerPair> {
  if (size > largestQuickRsa)
    return largeLine.make(() => inChildProcess(size, ticket.signal), { ...ticket, slow: true });
  return line.make(() => onThreadPool(size), { ...ticket, slow: size > 2048 });
}
