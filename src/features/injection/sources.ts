/** Where the roots for a `caBundle` come from. */
import { annotations } from '../../api/annotations.ts';
import { certManager } from '../../api/cert-manager.ts';
import { group } from '../../api/kinds.ts';
import { warning, type Diagnostic } from '../../api/reasons.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { secretKeyOf } from '../../core/references.ts';
import { certsIn, damagedBlock, encodingFault, readCurrent, type Secret } from '../../core/secret/current.ts';
import { base64 } from '../../core/secret/render.ts';
import { certsToPem, readCertFile } from '../../pki/cert.ts';
import { refOf, type Resource } from '../../runtime/store.ts';

const theirs = {
  certificate: `${certManager}/inject-ca-from`,
  secret: `${certManager}/inject-ca-from-secret`,
  apiServer: `${certManager}/inject-apiserver-ca`,
};
const consent = `${certManager}/allow-direct-injection`;

export const injectionNotes = [annotations.inject, ...Object.values(theirs)];

export interface RootSource {
  type: 'Certificate' | 'Secret' | 'API server';
  key: string;
  annotation: string;
}

/** cert-manager's annotations count only when its objects are served. */
export function sourceOf({ metadata: { annotations: notes = {} } }: Resource, both: boolean): RootSource | undefined {
  const from = (type: RootSource['type'], annotation: string): RootSource | undefined =>
    notes[annotation] === undefined
      ? undefined
      : { type, annotation, key: type === 'API server' ? '' : notes[annotation].trim() };
  const own = from('Certificate', annotations.inject);
  if (own ?? !both) return own;
  const apiServer = notes[theirs.apiServer] === 'true' ? from('API server', theirs.apiServer) : undefined;
  return from('Certificate', theirs.certificate) ?? from('Secret', theirs.secret) ?? apiServer;
}

/** The same for a Certificate of either group, since the annotation of a chart stays when its Certificate moves. */
export const sourceId = ({ type, key }: Pick<RootSource, 'type' | 'key'>): string => `${type} ${key}`.trim();

export const notInjected = (message: string, until?: number): Diagnostic => warning('NotInjected', message, until);

function fromSecret(secret: Secret | undefined, name: string): string | Diagnostic {
  // A damaged ca.crt is about to be repaired, and passing it on would take the webhook down meanwhile.
  if (!secret || readCurrent(secret).altered)
    return { reason: 'NotInjected', message: `Waiting for the Secret of ${name} to be written.` };
  const misread = encodingFault(secret, ['ca.crt']) ?? damagedBlock(secret, ['ca.crt']);
  const roots = certsIn(secret, 'ca.crt');
  if (misread) return notInjected(misread);
  if (roots.length > 0) return base64(certsToPem(roots));
  return notInjected(`${name} has no ca.crt. For a public CA, remove the annotation.`);
}

/** Whether its roots are still as cert-manager left them. Its injector keeps earlier ones too, which a Pod may still need. */
export function isInherited(cluster: Cluster, { type, key, annotation }: RootSource): boolean {
  const certificate = cluster.certificates.get({ ...refOf(key), group: certManager, kind: type });
  const { record } = readCurrent(cluster.secrets.cached(certificate ? secretKeyOf(certificate) : key));
  if (annotation === annotations.inject || type === 'API server' || (!certificate && type !== 'Secret')) return false;
  return (
    !record || record.inherited !== undefined || (record.adopted === true && !record.staged && !record.former?.length)
  );
}

/** As `caBundle` wants them, or why there are none. */
export async function rootsFrom(
  cluster: Cluster,
  source: RootSource,
  apiServerCa: string | undefined,
): Promise<string | Diagnostic> {
  const { type, key, annotation } = source;
  const name = sourceId(source);
  if (type === 'API server') {
    const { certs, fault } = readCertFile(apiServerCa ?? '');
    if (fault) return notInjected(`The API server's CA in the operator's kubeconfig ${fault}`);
    const roots = certs.filter((root) => root !== undefined);
    return roots.length > 0
      ? base64(certsToPem(roots))
      : notInjected("The operator's kubeconfig names no CA for the API server.");
  }
  if (!/^[-a-z0-9]{1,63}\/[-a-z0-9.]{1,253}$/.test(key))
    return notInjected(`The annotation ${annotation} does not name a ${type}. Write it as "NAMESPACE/NAME".`);
  if (type === 'Secret') {
    const secret = await cluster.secrets.read(key);
    if (!secret || secret.metadata.annotations?.[consent] === 'true') return fromSecret(secret, name);
    return notInjected(`${name} does not consent. Annotate it with ${consent}: "true".`);
  }
  const groups = annotation === annotations.inject ? [group, certManager] : [certManager, group];
  const found = groups.flatMap((one) => cluster.certificates.get({ ...refOf(key), group: one, kind: type }) ?? []);
  if (!found[0]) return notInjected(`${name} does not exist. Create it, or correct the annotation ${annotation}.`);
  const secret = await cluster.secrets.read(secretKeyOf(found[0]));
  return fromSecret(found.some((certificate) => certificate === cluster.holding(secret)) ? secret : undefined, name);
}
