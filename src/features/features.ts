/** Which change queues which object, and how urgently. The clock needs no entry: every run names its own next one. */
import { annotations } from '../api/annotations.ts';
import { keystoreFormats } from '../api/keystores.ts';
import { needsReconcile } from '../cluster/status.ts';
import { secretKeyOf } from '../core/references.ts';
import { conditionOf } from '../core/status/conditions.ts';
import { declarationChanged } from '../runtime/cache.ts';
import type { Controller, Priority } from '../runtime/reconcile.ts';
import { keyOf } from '../runtime/store.ts';
import { BundleController } from './bundles/controller.ts';
import { CertificateController } from './certificates/controller.ts';
import type { Context } from './feature.ts';
import { IngressController } from './ingresses/controller.ts';
import { ingressKinds, type DefaultIssuer } from './ingresses/plan.ts';
import { InjectionController } from './injection/controller.ts';
import { injectables } from './injection/injectables.ts';
import { IssuerController } from './issuers/controller.ts';
import { RestartController, type RestartSettings } from './restarts/controller.ts';
import { RequestController } from './signing-requests/controller.ts';
import { TreeController } from './trees/controller.ts';
import { keyPairSecretKeys } from './trees/plan.ts';

/** Up to this many Certificates under one issuer are not bulk work. */
const handful = 20;

export interface Features {
  restarts: RestartSettings | false;
  injection: boolean;
  /** The annotations on Ingresses and Gateways. */
  ingresses: boolean;
  approveRequests: boolean;
  defaultIssuer: DefaultIssuer;
  /** As PEM. */
  apiServerCa?: string;
}

export function startControllers(
  context: Context,
  { restarts, injection, ingresses, approveRequests, defaultIssuer, apiServerCa }: Features,
): void {
  const { objects, signers, queue, clock } = context;
  const certificates = new CertificateController(context);
  const issuers = new IssuerController(context);
  const add = (controller: Controller, keys: Iterable<string>, priority: Priority): void => {
    for (const key of keys) queue.add(controller, key, priority);
  };
  /** Within bulk work, CAs and whatever is past its renewal time go first. */
  const urgency = (key: string): Priority => {
    const { spec, status } = objects.certificates.get(key) ?? {};
    return spec?.isCA === true || Date.parse(status?.renewalTime ?? '') <= clock.now() ? 'due' : 'bulk';
  };
  // A cycle can be broken at any of its links.
  const waitingFor = objects.certificates.index((certificate) =>
    conditionOf(certificate, 'Ready')?.reason === 'IssuerCycle' ? ['cycle'] : [],
  );

  const unlockedBy = objects.certificates.index(({ metadata: { namespace }, spec }) =>
    keystoreFormats.flatMap((format) => {
      const name = spec?.keystores?.[format]?.passwordSecretRef?.name;
      return name ? [keyOf({ namespace, name })] : [];
    }),
  );

  objects.certificates.onUpdate((update) => {
    const { key, before, after, source } = update;
    if (source === 'first-list') return queue.add(certificates, key, urgency(key));
    if (needsReconcile(update)) queue.add(certificates, key, source === 'own-write' ? 'due' : 'live');
    if (!declarationChanged(update)) return;
    if (before) certificates.contention.forget(secretKeyOf(before));
    for (const secretKey of new Set([before, after].flatMap((object) => (object ? [secretKeyOf(object)] : [])))) {
      add(certificates, objects.writing(secretKey), 'due');
      add(issuers, [...objects.reading(secretKey), ...objects.publishingTo(secretKey)], 'due');
    }
    add(certificates, waitingFor('cycle'), 'due');
  });

  objects.onIssuerUpdate((update) => {
    if (!needsReconcile(update)) return;
    queue.add(issuers, update.key, 'live');
    requests?.issuerChanged(update.key);
    if (update.before?.metadata.generation === update.after?.metadata.generation) return;
    for (const issuer of [update.before, update.after]) {
      for (const secretKey of [objects.secretsOf(issuer), objects.trustSecretOf(issuer) ?? []].flat()) {
        add(certificates, objects.writing(secretKey), 'due');
        add(issuers, objects.publishingTo(secretKey), 'due');
      }
    }
    add(certificates, waitingFor('cycle'), 'due');
  });

  objects.secrets.onUpdate(({ key, source }) => {
    // An order may have outlived its Certificate while no operator ran.
    const { namespace, annotations: notes } = objects.secrets.cached(key)?.metadata ?? {};
    const name = notes?.[annotations.order];
    if (name && source !== 'own-write') queue.add(certificates, keyOf({ namespace, name }), 'due');
    if (source === 'first-list') return;
    add(issuers, objects.reading(key), 'live');
    if (source === 'change') add(certificates, unlockedBy(key), 'due');
    if (source === 'change' && objects.publishingTo(key).length > 0) issuers.trustSecrets.contention.touched(key);
    if (source === 'change') add(issuers, objects.publishingTo(key), 'live');
    const writers = objects.writing(key);
    if (source === 'change' && writers.size > 0) certificates.contention.touched(key);
    if (source === 'change' || writers.size > 1) add(certificates, writers, 'live');
  });

  objects.trees.onUpdate((update) => {
    if (!declarationChanged(update)) return;
    for (const tree of [update.before, update.after])
      for (const key of tree ? keyPairSecretKeys(tree) : []) {
        add(certificates, objects.writing(key), 'due');
        add(issuers, objects.publishingTo(key), 'due');
      }
  });
  new TreeController(context).watch();
  const bundles = new BundleController(context);
  for (const injectable of injection ? injectables : []) new InjectionController(context, injectable, apiServerCa);
  for (const kind of ingresses ? ingressKinds : []) new IngressController(context, kind, defaultIssuer);
  const requests = objects.standby && new RequestController(context, objects.standby, approveRequests);
  objects.standby?.onChange(() =>
    add(
      certificates,
      [...objects.certificates.values()].map(({ metadata }) => keyOf(metadata)),
      'bulk',
    ),
  );
  if (restarts) new RestartController(context, restarts);

  signers.onStale = (key) => queue.add(issuers, key, 'due');
  signers.onChange = (issuerKey) => {
    const keys = objects.signedBy(issuerKey);
    for (const key of keys) queue.add(certificates, key, keys.size <= handful ? 'due' : urgency(key));
    queue.add(issuers, issuerKey, 'due');
    bundles.issuerChanged(issuerKey);
    requests?.issuerChanged(issuerKey);
  };
}
