/** trust-manager's Bundles as ours, and our status as theirs. */
import { bundleSpec, type BundleSpec, type BundleStatus } from '../../api/bundle.ts';
import type { Condition } from '../../api/fields.ts';
import { check, type Checked } from '../../api/problems.ts';
import { trustBundleKind } from '../../api/trust-manager.ts';
import { conditionOf } from '../../core/status/conditions.ts';
import { isFields } from '../../runtime/merge-patch.ts';
import type { Identified } from '../../runtime/refs.ts';
import type { Resource } from '../../runtime/store.ts';

export const isTrustBundle = ({ apiVersion }: Resource | Identified): boolean =>
  apiVersion === trustBundleKind.apiVersion;

/** What trust-manager's own flags say. */
export interface TrustSettings {
  /** Where the sources are. */
  namespace: string;
  dropExpired?: boolean;
  onlyCAs?: boolean;
  /** No others get a target. */
  targetNamespaces?: string[];
}

/** Of a Bundle in either group. One of trust-manager's may have no target yet. */
export function readBundle(bundle: Resource): Checked<BundleSpec> {
  const written = isFields(bundle.spec) ? bundle.spec : {};
  const target = isFields(written.target) ? written.target : {};
  if (!isTrustBundle(bundle) || (target.configMap ?? target.secret)) return check(bundleSpec, bundle.spec, ['spec']);
  const read = check(bundleSpec, { ...written, target: { configMap: { key: 'none' } } }, ['spec']);
  return read.value ? { value: { ...read.value, target: {} } } : read;
}

export interface TrustStatus extends BundleStatus {
  defaultCAVersion?: string;
}

// Their schema has no field for the digest, which has to survive a restart, so it is written as a condition.
const contents = 'Contents';
const digestMessage = /^The SHA-256 of its PEM is (\w+)\.$/;

/** Whether Perennial wrote the status last. After a move back, the conditions that only we write are stale. */
export function isServedBundle(bundle: Resource): boolean {
  const synced = conditionOf(bundle, 'Synced');
  return conditionOf(bundle, contents) !== undefined && !!synced && !synced.message.startsWith('Successfully ');
}

export function bundleStatusFrom(bundle: Resource): TrustStatus {
  const { conditions = [], defaultCAVersion } = bundle.status as TrustStatus;
  const ours = conditions.flatMap((found): Condition[] => {
    if (found.type !== 'Synced') return found.type === contents ? [] : [found];
    return [{ ...found, type: 'Ready', reason: found.status === 'True' ? 'Published' : found.reason }];
  });
  const [, digest] = digestMessage.exec(conditionOf(bundle, contents)?.message ?? '') ?? [];
  return { conditions: ours, digest, defaultCAVersion };
}

export function bundleStatusFor({ conditions = [], digest, defaultCAVersion }: TrustStatus): TrustStatus {
  const theirs = conditions.flatMap((found): Condition[] => {
    if (found.type !== 'Ready') return [found];
    const message = digest ? `The SHA-256 of its PEM is ${digest}.` : 'Its sources have not been read yet.';
    return [
      { ...found, type: 'Synced', reason: found.status === 'True' ? 'Synced' : found.reason },
      { ...found, type: contents, status: digest ? 'True' : 'False', reason: 'Published', message },
    ];
  });
  return { conditions: theirs, defaultCAVersion };
}
