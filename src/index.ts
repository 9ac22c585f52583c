/** The library. Every export here is a promise. */
export type { CustomContext, CustomDnsProvider, CustomIssuer, CustomKeyProvider } from './issuers/custom-types.ts';
export { createOperator, type Operator, type OperatorOptions } from './library/create-operator.ts';
export {
  ensureCertificates,
  type EnsureOptions,
  type Ensured,
  type Secret,
  type TreeSpec,
} from './library/ensure-certificates.ts';
export { watchSecretDirectory, type SecretDirectory, type TlsFiles } from './library/watch-secret-directory.ts';
