import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { metricsOf } from '../../src/reports/metrics.ts';
import { chart } from '../support/chart.ts';
import { bundle, certificate, pki } from '../support/manifests.ts';
import { run, until } from '../support/processes.ts';
import { program, repository } from '../support/programs.ts';
import { simulate } from '../support/world.ts';
import { temporaryFile } from '../support/x509.ts';

const alerts = join(chart, 'files', 'alerts.yaml');
const { rules } = parse(readFileSync(alerts, 'utf8')).groups[0];
const promtool = async (args, input) =>
  expect(await run(program('promtool'), args, { input })).toMatchObject({ code: 0 });

it('counts what happens, and drops the series of what is gone', async () => {
  const world = await simulate([...pki(), bundle('b', [{ useDefaultCAs: true }])], { certManager: {} });
  const registry = metricsOf(world.operator);
  await world.apply(certificate('api'), certificate('wrong', { ipAddresses: ['x'] }));
  await world.request('root', 'rotate');
  const lines = (await registry.metrics()).split('\n');
  for (const line of [
    'perennial_certificate_ready{namespace="default",name="api"} 1',
    'perennial_certificate_ready{namespace="default",name="wrong"} 0',
    'perennial_certificate_rotation_step{namespace="default",name="root",step="Staged"} 1',
    `perennial_certificate_renewal_timestamp_seconds{namespace="default",name="api"} ${Date.parse(world.status('api').renewalTime) / 1000}`,
    'certmanager_certificate_ready_status{namespace="default",name="api",issuer_name="ca",issuer_kind="Issuer",issuer_group="perennial.dev",condition="True"} 1',
    'perennial_bundle_ready{namespace="",name="b"} 1',
    'perennial_issuances_total{reason="SecretMissing"} 1',
    'perennial_issuances_total{reason="RotationRequested"} 1',
    'perennial_failures_total{kind="Certificate",reason="InvalidSpec"} 1',
    'perennial_queue_depth{priority="live"} 0',
    'perennial_concern{kind="Certificate",namespace="default",name="wrong",level="fault",reason="InvalidSpec"} 1',
    'perennial_concern{kind="Certificate",namespace="default",name="root",level="waiting",reason="Staged"} 1',
    'perennial_active 1',
  ])
    expect(lines).toContain(line);
  await promtool(['check', 'metrics'], `${lines.filter((line) => /^(# \w+ )?perennial_/.test(line)).join('\n')}\n`);
  await world.delete('Certificate', 'api');
  expect(await registry.metrics()).not.toContain('name="api"');
});

it('is unhealthy when a run hangs or a wake is missed', async () => {
  let hang;
  const wrap = (store) => ({
    ...store,
    create: (...request) => (hang ? new Promise(() => (hang = 'reached')) : store.create(...request)),
  });
  const world = await simulate([...pki(), certificate('api')], { wrap });
  await world.advance('59d');
  expect(world.operator.faults()).toEqual([]);
  world.clock.jump(2 * 86_400_000);
  expect(world.operator.faults()).toEqual(['The scheduler is over a minute late.']);
  await world.advance(0);
  hang = true;
  void world.apply(certificate('web'));
  await until(() => hang === 'reached');
  world.clock.jump(601_000);
  expect(world.operator.faults()).toEqual(['The work on Certificate default/web does not end.']);
});

it('raises each alert when it should, and not before', async () => {
  const of = (name) => `{namespace="shop",name="${name}"}`;
  // A sample a minute. The leaf is due at 20 minutes and ends at 70.
  const series = {
    perennial_active: '1x40 0x30',
    [`perennial_certificate_expiration_timestamp_seconds${of('api')}`]: '4200x70',
    [`perennial_certificate_renewal_timestamp_seconds${of('api')}`]: '1200x70',
    ...Object.fromEntries(
      ['certificate', 'issuer', 'bundle', 'key_provider'].map((kind) => [
        `perennial_${kind}_ready${of('api')}`,
        '0x10 1x20 0x40',
      ]),
    ),
    [`perennial_issuer_expiring${of('api')}`]: '0x30 1x40',
    [`perennial_bundle_expiring${of('api')}`]: '0x30 1x40',
    [`perennial_certificate_served${of('api')}`]: '1x44 0x30',
    'perennial_concern{kind="Certificate",namespace="shop",name="api",level="warning",reason="PolicyDenied"}':
      '_x30 1x40',
    'perennial_concern{kind="Certificate",namespace="shop",name="root",level="waiting",reason="Staged"}': '1x70',
    'perennial_concern{kind="Certificate",namespace="shop",name="ca",level="warning",reason="ImportPending"}':
      '_x30 1x40',
    'perennial_concern{kind="Certificate",namespace="shop",name="ca",level="warning",reason="CrlExpiring"}':
      '_x30 1x40',
    'perennial_queue_depth{priority="bulk"}': '900x70',
    'perennial_queue_depth{priority="due"}': '5x10 0x5 5x60',
  };
  const firing = (eval_time, value) => ({
    expr: 'count(count by (alertname) (ALERTS{alertstate="firing"})) or vector(0)',
    eval_time,
    exp_samples: [{ value }],
  });
  const input_series = Object.entries(series).map(([name, values]) => ({ series: name, values }));
  const promql_expr_test = [
    firing('12m', 0),
    firing('44m', 0),
    firing('50m', rules.length - 1),
    firing('54m', rules.length),
  ];
  await promtool([
    'test',
    'rules',
    temporaryFile(
      JSON.stringify({ rule_files: [alerts], tests: [{ interval: '1m', input_series, promql_expr_test }] }),
    ),
  ]);
  for (const { alert } of rules)
    expect(readFileSync(join(repository, 'docs', 'operations.md'), 'utf8')).toContain(`\`${alert}\``);
});

it('has a dashboard and alerts whose queries parse, and name only metrics that exist', async () => {
  const { panels } = JSON.parse(readFileSync(join(chart, 'files', 'dashboard.json'), 'utf8'));
  const queries = [...panels.flatMap(({ targets }) => targets), ...rules].map(({ expr }) => expr);
  const groups = [{ name: 'all', rules: queries.map((expr, index) => ({ record: `query${index}`, expr })) }];
  await promtool(['check', 'rules', temporaryFile(JSON.stringify({ groups }))]);
  const registry = metricsOf((await simulate([])).operator);
  const unknown = queries
    .join()
    .match(/perennial_\w+/g)
    .filter((name) => !registry.getSingleMetric(name.replace(/_(bucket|count)$/, '')));
  expect(unknown).toEqual([]);
});
