/** What to tell the owner of a root that went without a rotation. That is no cause for alarm if it was meant, and a grave one if not. */
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { iso } from '../../api/time.ts';
import { shellWord } from '../../api/words.ts';
import { describeCert } from '../../pki/cert.ts';
import type { Input } from '../certificate/input.ts';
import type { Generations } from './generations.ts';
import { shortPrint } from './memory.ts';

/** The backup may be the one Secret, or a list of everything. */
function restoreCommand(namespace: string, name: string, out: string | undefined, remote: boolean): string {
  if (out)
    return `cp BACKUP/tls.key${remote ? ' BACKUP/key.ref' : ''} BACKUP/*.crt ${shellWord(`${out}/${namespace}/${name}/`)}`;
  const isIt = `and (eq .kind "Secret") (eq .metadata.namespace "${namespace}") (eq .metadata.name "${name}")`;
  const template = `{{if ${isIt}}}data: { {{range $k, $v := .data}}{{$k}}: "{{$v}}", {{end}} }{{end}}`;
  return `kubectl patch --local -f backup.yaml --type merge -p {} -o go-template='${template}' | kubectl patch secret ${name} -n ${namespace} --patch-file /dev/stdin`;
}

export function replacedRoot({ desired, out }: Input, { replaced, former }: Generations): Diagnostic | undefined {
  const old = former.find(({ cert }) => shortPrint(cert.fingerprint) === replaced?.roots?.[0]);
  if (!old) return undefined;
  const [{ namespace = '', name }, { secretName }] = [desired.metadata, desired.spec];
  const root = `${describeCert(old.cert).slice(0, 100)} (SHA-256 ${shortPrint(old.cert.fingerprint)})`;
  if (replaced?.back) {
    const stopgap = `The root that stood in for it, ${root}, stays trusted until ${iso(old.until)}.`;
    return {
      reason: 'RootRestored',
      message: `The earlier root is back in Secret ${secretName}, and signs again. ${stopgap}`,
    };
  }
  const distrust = `perennial rotate ${name} -n ${namespace} --compromised${out ? ` --out ${shellWord(out)}` : ''}`;
  const sentences = [
    `Secret ${secretName} was deleted or overwritten, so another root signs.`,
    `The old root ${root} is still trusted, until ${iso(old.until)}.`,
    'If that was meant, there is nothing to do.',
    `To restore it from a backup, run: ${restoreCommand(namespace, secretName, out, !!desired.provider)} ; to distrust it now, run: ${distrust}`,
  ];
  return warning('RootReplaced', sentences.join(' '));
}
