/** What a type of key provider cannot do. It is known without asking, so it is refused as soon as it is declared. */
import type { KeyProviderSpec } from '../../api/key-provider.ts';
import type { KeyType } from '../../pki/public-key.ts';
import { schemeFor, schemes, type SchemeName } from '../../pki/signature.ts';
import type { Desired } from './desired.ts';

const rsaSizes = [2048, 3072, 4096];

/** AWS KMS ties each curve to one hash. */
export const onlyHashOf = (provider: KeyProviderSpec | undefined, type: KeyType): string | undefined =>
  provider?.awsKms && type.algorithm === 'ECDSA' ? (schemeFor(type, undefined).hash ?? undefined) : undefined;

export function hashRefusal(asked: SchemeName | undefined, only: string, whose: string): string | undefined {
  if (!asked || schemes[asked].hash === only) return undefined;
  return `spec.signatureAlgorithm "${asked}" cannot be had: ${whose} is in AWS KMS, which signs with ${only.toUpperCase()} alone on that curve. Remove it.`;
}

/** `signsItself` is whether the new key signs the certificate, or a request for it. */
export function providerRefusal(
  provider: KeyProviderSpec,
  { key, spec, provider: name }: Desired,
  signsItself: boolean,
): string | undefined {
  if (provider.custom) return undefined;
  const service = `KeyProvider ${name ?? ''} is ${provider.awsKms ? 'AWS KMS' : 'Vault'}`;
  if (key.algorithm === 'RSA' && !rsaSizes.includes(key.size))
    return `spec.privateKey.size is ${key.size}, but ${service}, which has RSA keys of 2048, 3072 and 4096 bits only. Choose one of those.`;
  if (key.algorithm === 'Ed25519' && provider.awsKms)
    return `spec.privateKey.algorithm is Ed25519, but ${service}, where such a key signs no more than 4,096 bytes, which is too few for a CRL. Use ECDSA or RSA.`;
  const only = signsItself ? onlyHashOf(provider, key) : undefined;
  return only && hashRefusal(spec.signatureAlgorithm, only, 'its key');
}
