/** The files of a projected volume have whatever names the Pod's author chose, so they are told apart by what they hold. */
import { readCerts } from '../pki/cert.ts';
import { readPem, toPem } from '../pki/pem.ts';

export const roles = ['key', 'cert', 'ca'] as const;
export type Role = (typeof roles)[number];

const isKey = (label: string): boolean => label.endsWith('PRIVATE KEY');

/** A credential bundle is the key and then the chain. Any other file stays as it is. */
export function partFor(role: Role, text: string): string {
  const blocks = readPem(text);
  const isBundle = blocks.some(({ label }) => isKey(label)) && blocks.some(({ label }) => label === 'CERTIFICATE');
  if (role === 'ca' || !isBundle) return text;
  const own = blocks.filter(({ label }) => isKey(label) === (role === 'key'));
  return own.every(({ der }) => der) ? own.map(({ label, der }) => (der ? toPem(label, der) : '')).join('') : text;
}

export function holdsSvid(text: string): boolean {
  const [leaf] = readCerts(partFor('cert', text));
  return !!leaf && !leaf.isCA && leaf.names.some(({ type, value }) => type === 'uri' && value.startsWith('spiffe://'));
}

const holdsKey = (text: string): boolean => readPem(text).some(({ label }) => isKey(label));
/** The kubelet writes no other kind of file that starts with a CA. */
const holdsRoots = (text: string): boolean => !holdsKey(text) && readCerts(text)[0]?.isCA === true;

const tests: Record<Role, [holds: (text: string) => boolean, what: string]> = {
  key: [holdsKey, 'a key'],
  cert: [holdsSvid, "a Pod's certificate"],
  ca: [holdsRoots, 'roots'],
};

/** The one file that can play the role, if any. `files` has the texts by name. */
export function findInVolume(role: Role, files: Map<string, string>): string | undefined {
  const [holds, what] = tests[role];
  const [name, other] = [...files].flatMap(([file, text]) => (holds(text) ? [file] : []));
  if (other) throw new Error(`Both ${name ?? ''} and ${other} hold ${what}. Name one in the option files.${role}.`);
  return name && files.get(name);
}
