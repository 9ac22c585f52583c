/** What the driver of a remote issuer is handed, and the guard between it and everything that users read. */
import type { ClusterContext } from '../cluster/cluster.ts';
import { homeOf } from '../core/references.ts';
import { fileText, type Secret } from '../core/secret/current.ts';
import { base64 } from '../core/secret/render.ts';
import { Fault } from '../issuers/fault.ts';
import type { Connection, DriverContext } from '../issuers/issuer.ts';
import type { Settings } from '../issuers/settings.ts';
import type { Access } from '../runtime/access.ts';
import { messageOf } from '../runtime/log.ts';
import { shortened } from '../runtime/messages.ts';
import type { ApiObject } from '../runtime/refs.ts';
import { failedWith, keyOf, StoreError, type Ref } from '../runtime/store.ts';

export type RequestToken = (account: Ref, audiences: string[]) => Promise<string>;

export interface RemoteContext extends ClusterContext {
  settings: Settings;
  requestToken?: RequestToken;
  access?: Access;
}

const longestMessage = 700;
const mostConcealed = 100;

export interface Guard {
  context: DriverContext;
  /** A text that quotes a server, made safe to show. */
  shown: (text: string) => string;
  /** Any error, as a fault that is safe to show. */
  faultOf: (error: unknown) => Fault;
}

/** `secrets` are those that the spec names. They are kept as they are now, to clean up with when a namespace takes them. */
export function guardFor(
  { cluster, clock, signal, settings, requestToken, access }: RemoteContext,
  issuer: ApiObject,
  secrets: (Secret | undefined)[],
): Guard {
  const namespace = homeOf(issuer, cluster.scope);
  const concealed = new Set<string>();
  const conceal = (credential: string): string => {
    concealed.delete(credential);
    if (credential.length > 3) concealed.add(credential);
    for (const oldest of concealed) if (concealed.size > mostConcealed) concealed.delete(oldest);
    return credential;
  };
  const missing = (message: string): Fault => new Fault('CredentialMissing', message);

  const context: DriverContext = {
    ...settings,
    issuer: { namespace: issuer.metadata.namespace, name: issuer.metadata.name },
    namespace,
    now: () => clock.now(),
    signal,
    conceal,
    post: access?.post,
    async credential(field, { name, key }, defaultKey) {
      const at = `Secret ${namespace}/${name}`;
      const secret =
        secrets.find((known) => known?.metadata.name === name) ??
        (await cluster.secrets.readWhole(keyOf({ namespace, name })));
      if (!secret) throw missing(`${at} does not exist. Create it, or correct ${field}.`);
      const files = Object.keys(secret.data ?? {});
      const only = files.length === 1 ? files[0] : undefined;
      const file =
        key || (defaultKey && (files.includes(defaultKey) || !only || defaultKey.includes('.')) ? defaultKey : only);
      if (!file) throw missing(`${at} has ${files.length} keys. Say which in ${field}.key.`);
      const value = fileText(secret, file).trim();
      if (!value) throw missing(`${at} has no value under the key "${file}". Add it, or correct ${field}.`);
      return conceal(value);
    },
    async serviceAccountToken(name, audiences) {
      if (!requestToken) throw missing('serviceAccountRef needs a cluster. Use a credential in a Secret.');
      return conceal(
        await requestToken({ namespace, name }, audiences).catch((error: unknown) => {
          throw missing(`Cannot get a token for the service account ${namespace}/${name}: ${messageOf(error)}`);
        }),
      );
    },
    async ensureSecret(name, files) {
      if (await cluster.secrets.read(keyOf({ namespace, name }))) return;
      const data = Object.fromEntries(Object.entries(await files()).map(([file, text]) => [file, base64(text)]));
      await cluster.writer
        .create('secret', { metadata: { namespace, name }, type: 'Opaque', data })
        .catch((error: unknown) => {
          if (failedWith(error, 'Conflict')) return;
          throw new Fault('WriteFailed', `Cannot create Secret ${namespace}/${name}: ${messageOf(error)}`);
        });
    },
  };

  const shown = (text: string): string => {
    let message = text;
    // Servers echo what they were sent, and their words are shown.
    for (const credential of concealed) message = message.replaceAll(credential, '(left out)');
    return shortened(message.replace(/[\s\p{Cc}]+/gu, ' '), longestMessage);
  };
  const faultOf = (error: unknown): Fault => {
    const message = shown(messageOf(error));
    if (error instanceof Fault) return new Fault(error.reason, message, error.outlook);
    return new Fault(error instanceof StoreError ? 'WriteFailed' : 'IssuanceFailed', message);
  };
  return { context, shown, faultOf };
}

/** The connection, throwing only what is safe to show. `onFault` hears of each fault outside `ask`. */
export function guarded(
  connection: Connection,
  { shown, faultOf }: Guard,
  onFault: (fault: Fault) => void,
): Connection {
  const guard =
    <Args extends unknown[], Result>(method: (...args: Args) => Promise<Result>, tell = true) =>
    async (...args: Args): Promise<Result> => {
      try {
        return await method(...args);
      } catch (error) {
        const fault = faultOf(error);
        if (tell) onFault(fault);
        throw fault;
      }
    };

  return {
    origin: connection.origin,
    refuses: connection.refuses?.bind(connection),
    ask: guard(connection.ask.bind(connection), false),
    sign: guard(async (job) => {
      const reply = await connection.sign(job);
      return 'pending' in reply ? { pending: { ...reply.pending, message: shown(reply.pending.message) } } : reply;
    }),
    revoke: connection.revoke && guard(connection.revoke.bind(connection)),
    revokeSerial: connection.revokeSerial && guard(connection.revokeSerial.bind(connection)),
    seal: connection.seal,
    cleanUp: connection.cleanUp && guard(connection.cleanUp.bind(connection), false),
    renewalInfo: connection.renewalInfo && guard(connection.renewalInfo.bind(connection), false),
  };
}
