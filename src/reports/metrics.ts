import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import { group, kinds } from '../api/kinds.ts';
import type { Cluster } from '../cluster/cluster.ts';
import type { Certificate } from '../core/references.ts';
import { conditionOf, isReady } from '../core/status/conditions.ts';
import { onChangeConcern } from '../core/status/health.ts';
import { onMeasure } from '../runtime/measures.ts';
import type { Queue } from '../runtime/queue.ts';
import { priorities } from '../runtime/reconcile.ts';
import type { ApiObject } from '../runtime/refs.ts';
import { Standing } from '../runtime/standing.ts';
import type { Kind } from '../runtime/store.ts';
import { about, diagnosesOf, ofOperator } from './survey.ts';

/** It is read at each scrape, since a replica that stands down gets new caches and a new queue. */
export interface Measured {
  cluster: Cluster;
  queue: Queue;
  standing: Standing;
  onChangeFault?: () => string | undefined;
}

type Series = [labels: Record<string, string>, value: number];
type Reading = (object: Certificate) => Series[];

const timeIn =
  (field: 'notBefore' | 'notAfter' | 'renewalTime', absent?: number): Reading =>
  ({ status }) => {
    const seconds = Date.parse(status?.[field] ?? '') / 1000 || absent;
    return seconds === undefined ? [] : [[{}, seconds]];
  };
const ready: Reading = (object) => [[{}, Number(isReady(object))]];
const expiring: Reading = (object) => [[{}, Number(conditionOf(object, 'Expiring')?.status === 'True')]];
const served: Reading = (certificate) => {
  const status = conditionOf(certificate, 'Served')?.status;
  return status ? [[{}, Number(status !== 'False')]] : [];
};
const rotationStep: Reading = (certificate) => {
  const { status, reason = '' } = conditionOf(certificate, 'Rotating') ?? {};
  return status === 'True' ? [[{ step: reason }, 1]] : [];
};

function addGauge(registry: Registry, name: string, help: string, labelNames: string[], read: () => Series[]): void {
  new Gauge({
    ...{ name, help, labelNames, registers: [registry] },
    collect() {
      this.reset();
      for (const [labels, value] of read()) this.set(labels, value);
    },
  });
}

/** These series are read from the caches at each scrape, so each goes when its object does. */
const seriesOf = (objects: ApiObject[], read: Reading): Series[] =>
  objects.flatMap((object) => {
    const { namespace = '', name } = object.metadata;
    return read(object).map(([more, value]): Series => [{ namespace, name, ...more }, value]);
  });

function addObjects(registry: Registry, measured: Measured): void {
  const gauge = (name: string, help: string, of: Kind[], read: Reading, more: string[] = []): void =>
    addGauge(registry, `perennial_${name}`, help, ['namespace', 'name', ...more], () =>
      seriesOf(measured.cluster.declared(...of), read),
    );
  const [leaves, signers] = [[kinds.Certificate], [kinds.Issuer, kinds.ClusterIssuer]];
  gauge('certificate_ready', '1 if the Certificate is Ready.', leaves, ready);
  gauge('certificate_expiration_timestamp_seconds', 'When the certificate expires.', leaves, timeIn('notAfter'));
  gauge('certificate_renewal_timestamp_seconds', 'When the certificate is renewed.', leaves, timeIn('renewalTime'));
  gauge('certificate_rotation_step', '1 while it is Staged, Promoted or ChainFull.', leaves, rotationStep, ['step']);
  gauge('certificate_served', 'With probes: 0 once a server has lacked the certificate for its grace.', leaves, served);
  gauge('issuer_ready', '1 if the issuer can sign. A ClusterIssuer has no namespace.', signers, ready);
  gauge(
    'issuer_expiration_timestamp_seconds',
    "When the issuer's CA, or one above it, expires.",
    signers,
    timeIn('notAfter'),
  );
  gauge('issuer_expiring', '1 if its CA ends soon, and nothing renews that.', signers, expiring);
  gauge('tree_ready', '1 if the CertificateTree is Ready.', [kinds.CertificateTree], ready);
  gauge('key_provider_ready', '1 if the KeyProvider can be used.', [kinds.KeyProvider], ready);
  gauge('bundle_ready', '1 if the Bundle is Ready.', [kinds.Bundle], ready);
  gauge(
    'bundle_expiration_timestamp_seconds',
    'When the first of its roots ends that nothing renews.',
    [kinds.Bundle],
    timeIn('notAfter'),
  );
  gauge('bundle_expiring', '1 if that is soon.', [kinds.Bundle], expiring);
}

/** What `status` says. A replica that stands by has no caches, and so no series. */
function addConcerns(registry: Registry, measured: Measured): void {
  const help = '1 for each thing that `status` says of an object. The level is "fault", "warning" or "waiting".';
  addGauge(registry, 'perennial_concern', help, ['kind', 'namespace', 'name', 'level', 'reason'], () => {
    const { cluster, standing, onChangeFault } = measured;
    const fault = onChangeFault?.();
    const all = [
      ...diagnosesOf(cluster.declared(), Date.now()),
      ...standing.all.map(({ object, reason, message }) => about(object, { level: 'warning', reason, message })),
      ...(fault ? [ofOperator(onChangeConcern(fault))] : []),
    ];
    return all.map(({ kind, namespace = '', name, level, reason }) => [{ kind, namespace, name, level, reason }, 1]);
  });
}

/** No label here names an object or a server, so these series are few, and none can go stale. */
function addActivity(registry: Registry, measured: Measured): void {
  const common = (
    name: string,
    help: string,
    labelNames: string[],
  ): ConstructorParameters<typeof Counter<string>>[0] => ({
    ...{ name: `perennial_${name}`, help, labelNames, registers: [registry] },
  });
  const timer = (name: string, help: string, labelNames: string[], buckets: number[]): Histogram =>
    new Histogram({ name: `perennial_${name}`, help, labelNames, buckets, registers: [registry] });
  const issued = new Counter(
    common('issuances_total', 'Certificates that were issued, by the reason for it.', ['reason']),
  );
  const warned = new Counter(common('failures_total', 'Failures and other warnings, by reason.', ['kind', 'reason']));
  const delay = timer(
    'queue_delay_seconds',
    'How long work waited for a worker.',
    ['priority'],
    [0.01, 0.1, 1, 10, 60, 300],
  );
  const calls = timer(
    'outside_call_seconds',
    'Requests to the API server, to issuers and to DNS. The result is a class of HTTP status, "answered" or "error".',
    ['service', 'result'],
    [0.01, 0.05, 0.25, 1, 5, 20],
  );
  onMeasure('issued', (labels) => issued.inc(labels));
  onMeasure('warned', (labels) => warned.inc(labels));
  onMeasure('dequeued', ({ seconds, ...labels }) => delay.observe(labels, seconds));
  onMeasure('called', ({ seconds, ...labels }) => calls.observe(labels, seconds));
  addGauge(registry, 'perennial_queue_depth', 'Work that waits for a worker.', ['priority'], () =>
    priorities.map((priority) => [{ priority }, measured.queue.depth(priority)]),
  );
  addGauge(
    registry,
    'perennial_active',
    '1 if this replica does the work, and 0 if it stands by or is starting.',
    [],
    () => [[{}, Number(measured.queue.open)]],
  );
}

/** So that dashboards and alerts which were made for cert-manager keep working. */
function addCertManagerNames(registry: Registry, measured: Measured): void {
  const gauge = (name: string, help: string, read: Reading, more: string[] = []): void => {
    const labelNames = ['namespace', 'name', 'issuer_name', 'issuer_kind', 'issuer_group', ...more];
    const withIssuer: Reading = (certificate) => {
      const { name: issuer = '', kind = 'Issuer', group: issuerGroup = group } = certificate.spec?.issuerRef ?? {};
      const labels = { issuer_name: issuer, issuer_kind: kind, issuer_group: issuerGroup };
      return read(certificate).map(([extra, value]) => [{ ...labels, ...extra }, value]);
    };
    addGauge(registry, `certmanager_certificate_${name}`, `With --serve-cert-manager: ${help}`, labelNames, () =>
      seriesOf(measured.cluster.certificates.values(), withIssuer),
    );
  };
  const times = {
    expiration: 'notAfter',
    not_after: 'notAfter',
    not_before: 'notBefore',
    renewal: 'renewalTime',
  } as const;
  for (const [name, field] of Object.entries(times))
    gauge(`${name}_timestamp_seconds`, `status.${field}, or 0.`, timeIn(field, 0));
  const readiness: Reading = (certificate) =>
    ['True', 'False', 'Unknown'].map((condition) => [
      { condition },
      Number((conditionOf(certificate, 'Ready')?.status ?? 'Unknown') === condition),
    ]);
  gauge('ready_status', '1 for the status that the condition Ready has.', readiness, ['condition']);
}

export function metricsOf(measured: Measured): Registry {
  const registry = new Registry();
  addObjects(registry, measured);
  addConcerns(registry, measured);
  addActivity(registry, measured);
  if (measured.cluster.standby) addCertManagerNames(registry, measured);
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 1000 });
  return registry;
}
