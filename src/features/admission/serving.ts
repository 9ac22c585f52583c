/**
 * The webhook's own certificate. Replicas share a CA in a Secret, each signs a leaf of its own with it, and any of them puts
 * back what is missing. None of that needs the Lease, a controller or an object of ours, so nothing can wait on the webhook.
 */
import { webhookLabel } from '../../api/cert-manager.ts';
import { kinds } from '../../api/kinds.ts';
import { day, hour, minute, second } from '../../api/time.ts';
import { shortHash } from '../../core/request/summary.ts';
import type { Secret } from '../../core/secret/current.ts';
import { readCurrent } from '../../core/secret/current.ts';
import { ifLocal } from '../../core/secret/key-ref.ts';
import { base64 } from '../../core/secret/render.ts';
import { inMemory } from '../../keys/memory.ts';
import { certsToPem, type Cert } from '../../pki/cert.ts';
import { isKeyOf } from '../../pki/chain.ts';
import { normalise, type Name } from '../../pki/names.ts';
import { PrivateKey, generateKey } from '../../pki/private-key.ts';
import { signCert } from '../../pki/sign.ts';
import { attributes, encodeSubject, readSubject, valuesOf } from '../../pki/subject.ts';
import { Cache } from '../../runtime/cache.ts';
import { doubling } from '../../runtime/clock.ts';
import { messageOf } from '../../runtime/log.ts';
import { failedWith, keyOf, type Kind, type Ref, type Resource } from '../../runtime/store.ts';
import type { WatchContext } from '../../runtime/watcher.ts';

export const webhookSecret = 'perennial-webhook';

const configurationKinds = ['Validating', 'Mutating'].map((type): Kind => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: `${type}WebhookConfiguration`,
  plural: `${type.toLowerCase()}webhookconfigurations`,
  namespaced: false,
}));

interface Webhook {
  clientConfig: { caBundle?: string; url?: string; service?: Ref };
}

const webhooksOf = ({ webhooks }: Resource): Webhook[] => (webhooks as Webhook[] | undefined) ?? [];

function nameOf({ clientConfig: { url = '', service } }: Webhook): Name {
  const host = service ? `${service.name}.${service.namespace ?? ''}.svc` : new URL(url).hostname.replace(/[[\]]/g, '');
  const ip = normalise.ip(host);
  return ip ? { type: 'ip', value: ip } : { type: 'dns', value: host };
}

const life = 3650 * day;
interface Pair {
  leaf: Cert;
  key: PrivateKey;
}

const newKey = (): Promise<PrivateKey> => generateKey({ algorithm: 'ECDSA', size: 256 });

/** It is renewed with the same name and key, so a leaf is good under the old and the new one alike. */
async function signRoot(key: PrivateKey, now: number): Promise<Pair> {
  const subject = encodeSubject([[{ oid: attributes.CN, value: webhookSecret }]]);
  const template = { subject, publicKey: key.publicKey, isCA: true, names: [], extendedUsages: [] };
  return {
    key,
    leaf: await signCert(
      { ...template, keyUsages: ['cert sign'], notBefore: now - day, notAfter: now + life },
      { key: inMemory(key) },
    ),
  };
}

export class Serving {
  readonly #secrets: Cache<Secret>;
  readonly #configurations: Cache<Resource>[];
  #root: Pair | undefined;
  #served = '';

  constructor(
    private readonly context: WatchContext,
    private readonly home: string,
    private readonly use: (files: { cert: string; key: string }) => void,
  ) {
    const whole = (object: Resource): Resource => object;
    const label = { key: webhookLabel, present: true, value: home };
    this.#secrets = new Cache(context, kinds.Secret, { namespace: home, name: webhookSecret }, whole);
    this.#configurations = configurationKinds.map((kind) => new Cache(context, kind, { label }, whole));
  }

  get isReady(): boolean {
    return this.#served !== '';
  }

  async keep(signal: AbortSignal): Promise<void> {
    const { clock, log } = this.context;
    const caches = [this.#secrets, ...this.#configurations];
    let wake = (): void => undefined;
    for (const cache of caches) cache.onUpdate(({ source }) => source === 'own-write' || wake());
    signal.addEventListener('abort', () => wake());
    await Promise.all(caches.map((cache) => cache.start(signal)));
    for (let failures = 0; !signal.aborted;) {
      const woken = new Promise<void>((resolve) => (wake = resolve));
      try {
        await this.#sync();
        failures = 0;
      } catch (error) {
        // Another replica was quicker.
        if (!failedWith(error, 'Conflict')) log.error(`The webhook has no current certificate: ${messageOf(error)}`);
        failures++;
      }
      const cancel = clock.at(clock.now() + (failures > 0 ? doubling(failures, second, minute) : hour), () => wake());
      await woken;
      cancel();
    }
  }

  async #sync(): Promise<void> {
    const { leaf: root, key: rootKey } = (this.#root = await this.#currentRoot());
    const found = this.#configurations.flatMap((cache) => [...cache.values()].map((object) => ({ cache, object })));
    const names = [
      ...new Map(
        found.flatMap(({ object }) => webhooksOf(object).map(nameOf)).map((name) => [name.value, name]),
      ).values(),
    ];
    const served = shortHash([root.fingerprint, names]);
    if (served !== this.#served) {
      if (names.length === 0)
        this.context.log.warn(
          `No webhook configuration has the label ${webhookLabel}=${this.home}, so nothing is sent for admission.`,
        );
      const key = await newKey();
      const subject = encodeSubject([[{ oid: attributes.CN, value: 'replica' }]]);
      const { notBefore, notAfter } = root;
      const template = {
        subject,
        names,
        notBefore,
        notAfter,
        publicKey: key.publicKey,
        isCA: false,
        keyUsages: [],
        extendedUsages: [],
      };
      this.use({ cert: certsToPem([await signCert(template, { key: inMemory(rootKey), cert: root })]), key: key.pem });
      this.#served = served;
    }
    const caBundle = base64(certsToPem([root]));
    for (const { cache, object } of found) {
      const fresh = await cache.read(object.metadata.name);
      if (!fresh || webhooksOf(fresh).every(({ clientConfig }) => clientConfig.caBundle === caBundle)) continue;
      const webhooks = webhooksOf(fresh).map((webhook) => ({
        ...webhook,
        clientConfig: { ...webhook.clientConfig, caBundle },
      }));
      await cache.patch(fresh, { webhooks });
    }
  }

  async #currentRoot(): Promise<Pair> {
    const metadata = { namespace: this.home, name: webhookSecret };
    const secret = await this.#secrets.read(keyOf(metadata));
    const [{ leaf }, key] = [readCurrent(secret), ifLocal(readCurrent(secret).key)];
    const now = Date.now();
    const isOurs =
      leaf && key && isKeyOf(key, leaf) && valuesOf(readSubject(leaf.subject), attributes.CN)[0] === webhookSecret;
    if (secret && !isOurs)
      throw new Error(`Secret ${keyOf(metadata)} does not hold its CA. Delete it, and a new one is made.`);
    if (isOurs && leaf.notBefore <= now && now < leaf.notAfter - life / 2) return { leaf, key };
    const root = await signRoot(key ?? this.#root?.key ?? (await newKey()), now);
    const data = { 'tls.crt': base64(certsToPem([root.leaf])), 'tls.key': base64(root.key.pem) };
    await (secret
      ? this.#secrets.patch(secret, { data })
      : this.#secrets.create({ metadata, type: 'kubernetes.io/tls', data }));
    return root;
  }
}
