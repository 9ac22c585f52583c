import type { Store } from '../runtime/store.ts';
import type { Responder } from './acme/http01/responder.ts';
import type { CustomDnsProvider, CustomIssuer, CustomKeyProvider } from './custom-types.ts';

/** What whoever runs the operator decides for all issuers that are a server elsewhere. */
export interface Settings {
  /** For one request, from its start to the end of the reply, in milliseconds. */
  timeout: number;
  /** The most that the code of a custom issuer, DNS provider or key provider gets of that. */
  customTimeout: number;
  /** Which kinds of issuer may use the cloud credentials of the process. */
  ambientCredentials: { Issuer: boolean; ClusterIssuer: boolean };
  customIssuers: Record<string, CustomIssuer>;
  customDnsProviders: Record<string, CustomDnsProvider>;
  customKeyProviders: Record<string, CustomKeyProvider>;
  dns01: {
    /** Default: the system's. */
    nameservers?: string[];
    /** The check asks those, and not the authoritative servers. */
    nameserversOnly?: boolean;
    /** Of the authoritative servers. Default: 53. */
    port?: number;
    /** How long to wait once the check has passed, before the CA is asked to look, in milliseconds. Default: 0. */
    settle?: number;
  };
  /** Absent if nothing answers HTTP-01 challenges. */
  http01?: {
    responder: Responder;
    selfCheck: boolean;
    /** Where the self-check connects. Default: 80. */
    port?: number;
    /** Where routes to the responder are made. Absent without a cluster. */
    store?: Store;
  };
}

/** A timer that is given more fires at once. */
export const longestTimer = 2 ** 31 - 1;

export const defaultSettings: Settings = {
  timeout: 90_000,
  customTimeout: 20_000,
  ambientCredentials: { Issuer: false, ClusterIssuer: true },
  customIssuers: {},
  customDnsProviders: {},
  customKeyProviders: {},
  dns01: {},
};

/** A limit that the user gives holds for every call. */
export const timeLimits = (timeout: number | undefined): Partial<Settings> =>
  timeout === undefined ? {} : { timeout, customTimeout: timeout };
