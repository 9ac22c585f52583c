/** Every reason that a condition or an event can carry, each group after what it means. */
export const reasonGroups = [
  ['All is well.', ['Valid', 'UpToDate', 'Idle', 'CanSign']],
  [
    'Issued because the Secret is absent or damaged.',
    ['SecretMissing', 'SecretUnreadable', 'KeyMismatch', 'ChainBroken', 'KeyCompromised'],
  ],
  ['Issued because the spec, the issuer or its CA changed.', ['SpecChanged', 'IssuerChanged']],
  ['Issued because `privateKey.providerRef` changed.', ['ProviderChanged']],
  ['Issued because of the clock.', ['RenewalDue', 'Expired', 'NotYetValid']],
  ['Issued on request.', ['RenewalRequested', 'RotationRequested', 'Compromised']],
  ['The Secret was written, and the certificate stayed.', ['Adopted', 'Repaired', 'SecretUpdated']],
  ['Steps and waits of a rotation.', ['Staged', 'Promoted', 'Retired', 'ChainFull', 'CAReplaced']],
  ["A root's Secret was deleted or overwritten, and the old root is still trusted.", ['RootReplaced', 'RootRestored']],
  ["A CA's key stays for now, although its successor is due.", ['ClockStepped', 'LastCrlMissing']],
  [
    'A write would lose a key or a root, would not fit, or was changed on its way.',
    ['WriteRefused', 'TooLarge', 'WriteAltered'],
  ],
  [
    'The spec is wrong, its CA may not sign it, or it rules out the key that it must keep.',
    ['InvalidSpec', 'RequestRefused', 'KeyPolicyConflict'],
  ],
  ["The issuer's policy does not allow it.", ['PolicyDenied']],
  ['Left alone on purpose.', ['Paused', 'RenewalDisabled', 'NamespaceTerminating']],
  [
    'The issuer is absent, cannot sign, or depends on this Certificate.',
    ['IssuerNotFound', 'IssuerNotReady', 'IssuerCycle'],
  ],
  ['A renewal would gain no time until the CA is renewed.', ['IssuerExpiring']],
  [
    'The Secret must not or cannot be written.',
    ['SecretConflict', 'SecretHoldsCA', 'SecretTypeWrong', 'SecretImmutable'],
  ],
  ['Another program keeps rewriting it.', ['SecretContested']],
  ['A key that cannot be replaced safely is damaged.', ['CAKeyUnreadable', 'KeyPairUnreadable']],
  ['An attempt failed, and is retried at `status.nextAttemptTime`.', ['IssuanceFailed', 'WriteFailed']],
  [
    'An issuer cannot read its CA, or waits for its repair.',
    ['CASecretMissing', 'CAUnreadable', 'CAKeyEncrypted', 'CAKeyMismatch', 'CADamaged'],
  ],
  ["An issuer's CA may not sign.", ['NotACA', 'CACannotSign', 'CAExpired', 'CANotYetValid', 'CACompromised']],
  ["Nothing renews an issuer's CA or a Bundle's root, and its end is near.", ['CAExpiring']],
  ["An issuer's CA leads to no root, or by a key or a hash that clients refuse.", ['RootMissing', 'CAWeak']],
  [
    'What the probed servers send: the current certificate, not known yet, or something else.',
    ['Served', 'Probing', 'NotServed'],
  ],
  ['A probe is not allowed, or does not read.', ['ProbeRefused']],
  [
    "An issuer's server has not answered yet, is down, is not trusted, says no, or sends something else.",
    ['Connecting', 'ServerUnreachable', 'ServerUntrusted', 'ServerRefused', 'BadReply'],
  ],
  ['Its credential does not read, or does not work.', ['CredentialMissing', 'CredentialRefused']],
  [
    'An order is under way, the CA asked for a pause or for an early renewal, or a challenge could not be removed.',
    ['OrderPending', 'RateLimited', 'RenewalAdvised', 'CleanUpFailed'],
  ],
  [
    'With `--request-approval` or an external issuer: an approver has not answered, or said no.',
    ['ApprovalPending', 'RequestDenied'],
  ],
  [
    'An issuer cannot sign for Pods here, or another could sign in their trust domain.',
    ['PodsNotServed', 'TrustDomainShared'],
  ],
  [
    'A PodCertificateRequest is denied.',
    ['NotAPodSigner', 'NamespaceNotServed', 'UnsupportedKeyType', 'InvalidUnverifiedUserAnnotations'],
  ],
  [
    'Under an offline issuer: a request waits, or what was brought was taken or refused.',
    ['ImportPending', 'Imported', 'ImportRefused'],
  ],
  ["An offline CA's CRL ends soon, or has.", ['CrlExpiring', 'CrlExpired']],
  [
    'A KeyProvider is absent or cannot be used, or a call to it failed and is retried.',
    ['ProviderNotReady', 'ProviderFailed'],
  ],
  ['A key in a provider cannot sign, or still can although no Secret refers to it.', ['KeyUnusable', 'KeysUnneeded']],
  ['A stand-in was written, as `issue-temporary-certificate` asks.', ['TemporaryIssued']],
  ["Something in an object of cert-manager's is served differently, or is not known.", ['Differs']],
  ['Whether deleting the Certificate will revoke it.', ['CanRevoke', 'CannotRevoke']],
  ['It was revoked, never will be, or is tried again.', ['Revoked', 'NotRevoked', 'RevocationFailed']],
  [
    "A CA's revocations near or meet their limit, or lost ones were put back from its CRL.",
    ['RevocationsFull', 'RevocationsRecovered'],
  ],
  [
    'A trust Secret or Bundle is current, would be written over a key, or cannot get a true CRL.',
    ['Published', 'SecretHoldsKey', 'RevocationsUnreadable'],
  ],
  [
    "A keystore's password or a Bundle's source does not read, so the last good files stay.",
    ['KeystorePassword', 'SourceBroken'],
  ],
  ['Events on a webhook configuration, CRD, APIService or workload.', ['Injected', 'NotInjected', 'Restarted']],
  [
    "A workload's old Pods stay: until a person acts, or because its rollout makes no progress.",
    ['RestartNeeded', 'RolloutStuck'],
  ],
  ['The work on an object keeps ending in an error, or `--on-change` does.', ['WorkFailing', 'OnChangeFailed']],
  [
    'Only in reports: no operator runs, it has not seen this spec, it has missed a time, or a kind cannot be read.',
    ['NoOperator', 'Unhandled', 'Overdue', 'NotChecked'],
  ],
  ['Why a tree is not Ready.', ['NameTaken', 'EntriesNotReady']],
  ['What a tree, an Ingress or a Gateway did to its Certificates.', ['Created', 'Updated', 'Deleted']],
] as const;

export type Reason = (typeof reasonGroups)[number][1][number];

/** Something to tell the user, in a condition or an event. */
export interface Diagnostic {
  reason: Reason;
  message: string;
  warning?: boolean;
  /** Of a wait: when to look again. Without it, only a change to an object can end the wait. */
  until?: number;
  /** Of a reason to issue: the Secret is not Ready as it is. */
  breaks?: boolean;
}

export const warning = (reason: Reason, message: string, until?: number): Diagnostic => ({
  reason,
  message,
  warning: true,
  ...(until !== undefined && { until }),
});

export const terminating: Diagnostic = { reason: 'NamespaceTerminating', message: 'The namespace is being deleted.' };
