/** Makes a Certificate's next key where its spec wants it, and reads how the providers of its keys are. */
import { warning } from '../../api/reasons.ts';
import { isCompromised } from '../../core/ca/compromise.ts';
import { knownCompromised } from '../../core/ca/witnesses.ts';
import type { Input, ProviderTrouble } from '../../core/certificate/input.ts';
import { signsOwnRequest } from '../../core/certificate/remote-keys.ts';
import { providerRefOf, providerSpecOf, secretKeyOf, type Certificate } from '../../core/references.ts';
import { providerRefusal } from '../../core/request/provider-limits.ts';
import { remoteKeysIn } from '../../core/secret/current.ts';
import {
  ifRemote,
  isRemote,
  lostKeyCure,
  type HeldKey,
  type KeyWish,
  type RemoteKey,
} from '../../core/secret/key-ref.ts';
import { isKeyOf } from '../../pki/chain.ts';
import type { Priority } from '../../runtime/reconcile.ts';
import type { Ref } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';

export function newKey(
  { makeKey, providers }: Context,
  input: Input,
  wish: KeyWish,
  priority: Priority,
): Promise<HeldKey> {
  const { desired, current } = input;
  if (!wish.provider) return makeKey(wish.type, desired, priority);
  const known = [current.leaf, current.next.leaf, ...current.roots].filter((cert) => cert !== undefined);
  const isOld = (key: RemoteKey): boolean =>
    isCompromised(knownCompromised(input), key) || known.some((cert) => isKeyOf(key, cert));
  const provider = { namespace: desired.metadata.namespace, name: wish.provider };
  return providers.make(provider, desired.spec.secretName, wish.type, isOld);
}

export function providerTrouble(
  { providers }: Context,
  input: Pick<Input, 'desired' | 'current' | 'issuer'>,
): ProviderTrouble | undefined {
  const { desired, current } = input;
  if (!desired.provider && !isRemote(current.key) && !isRemote(current.next.key)) return undefined;
  const [key, next, wanted] = [ifRemote(current.key), ifRemote(current.next.key), providerRefOf(desired)];
  const spec = wanted && providerSpecOf(providers.get(wanted));
  const refusal = spec && providerRefusal(spec, desired, signsOwnRequest(input) && input.issuer.kind !== 'unavailable');

  return {
    wanted: refusal ? warning('RequestRefused', refusal) : wanted && providers.troubleAt(wanted),
    current: providers.troubleOf(key, lostKeyCure(desired.spec.secretName)),
    next: providers.troubleOf(next, `take next.ref out of Secret ${desired.spec.secretName} to stage another`),
    inputs: providers.inputsOf([wanted, key?.provider, next?.provider].filter((one) => one !== undefined)),
  };
}

/** A provider that the work on it may have to wait for. */
export function providerOf({ cluster, providers }: Context, certificate: Certificate): Ref | undefined {
  if (!providers.any || !certificate.spec?.isCA) return undefined;
  const [held] = remoteKeysIn(cluster.secrets.cached(secretKeyOf(certificate)));
  return providerRefOf(certificate) ?? held?.provider;
}
