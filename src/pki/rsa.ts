/** Makes RSA keys, which are slow, away from the event loop. */
import { execFile } from 'node:child_process';
import { generateKeyPair, type ED25519KeyPairOptions } from 'node:crypto';
import { availableParallelism } from 'node:os';
import { promisify } from 'node:util';

interface DerPair {
  publicKey: Buffer;
  privateKey: Buffer;
}

export const asDer: ED25519KeyPairOptions<'der', 'der'> = {
  publicKeyEncoding: { format: 'der', type: 'spki' },
  privateKeyEncoding: { format: 'der', type: 'pkcs8' },
};

/** The thread pool's four threads also serve file and DNS calls, so one is left free. */
export const rsaThreads: number = Math.min(availableParallelism(), 3);
const waitingForThread: (() => void)[] = [];
let freeThreads = rsaThreads;

/** Above this size, a key can take a minute. */
export const largestQuickRsa = 4096;

async function onThreadPool(modulusLength: number): Promise<DerPair> {
  if (freeThreads > 0) freeThreads--;
  else await new Promise<void>((resolve) => waitingForThread.push(resolve));
  try {
    return await promisify(generateKeyPair)('rsa', { modulusLength, ...asDer });
  } finally {
    const next = waitingForThread.shift();
    if (next) next();
    else freeThreads++;
  }
}

/** Node cannot exit while a thread is making a key, but it can end a child. */
async function inChildProcess(modulusLength: number, signal: AbortSignal | undefined): Promise<DerPair> {
  const script = `const { publicKey, privateKey } = require('node:crypto').generateKeyPairSync('rsa', ${JSON.stringify({ modulusLength, ...asDer })});
    process.stdout.write(publicKey.toString('hex') + ' ' + privateKey.toString('hex'));`;
  const { stdout } = await promisify(execFile)(process.execPath, ['-e', script], { signal });
  const [publicKey = '', privateKey = ''] = stdout.split(' ');
  return { publicKey: Buffer.from(publicKey, 'hex'), privateKey: Buffer.from(privateKey, 'hex') };
}

export const generateRsa = (size: number, signal?: AbortSignal): Promise<DerPair> =>
  size > largestQuickRsa ? inChildProcess(size, signal) : onThreadPool(size);
