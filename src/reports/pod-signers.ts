/** The ClusterIssuers that sign for Pods, which no Certificate need lead to. */
import { signerNameOf } from '../api/pod-certificates.ts';
import { podSettingsOf } from '../core/references.ts';
import { conditionOf, isReady } from '../core/status/conditions.ts';
import type { ApiObject } from '../runtime/refs.ts';

export interface PodSigner {
  signerName: string;
  trustDomain: string;
  /** Absent for all. */
  namespaces?: string[];
  ready: boolean;
}

export const signersAmong = (issuers: ApiObject[]): PodSigner[] =>
  issuers.flatMap((issuer) => {
    const settings = podSettingsOf(issuer);
    if (!settings) return [];
    const ready = isReady(issuer) && conditionOf(issuer, 'SignsPods')?.status === 'True';
    const { trustDomain, namespaces } = settings;
    return [{ signerName: signerNameOf(issuer.metadata.name), trustDomain, namespaces, ready }];
  });

export const describeSigner = ({ signerName, trustDomain, ready }: PodSigner): string =>
  `Signer ${signerName} ${ready ? 'signs' : 'is not ready'} for Pods in spiffe://${trustDomain}.`;
