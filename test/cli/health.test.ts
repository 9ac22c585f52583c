import { describe, expect, it, onTestFinished } from 'vitest';
import { folders } from '../support/folder.ts';
import { annotated, bundle, certificate, issuer, pki, toYaml } from '../support/manifests.ts';
import { perennial, until } from '../support/processes.ts';
import { certsOf, verifyWithCrl } from '../support/x509.ts';

describe('status --strict', () => {
  const codes = async (folder) => [
    (await folder.command('status')).code,
    (await folder.command('status', '--strict')).code,
  ];

  it('fails for a deleted issuer and a broken Bundle, which each form of the output names', async () => {
    const folder = folders([...pki(), certificate('api')]);
    await folder.once();
    expect(await codes(folder)).toEqual([0, 0]);
    folder.write([...pki().slice(0, 2), certificate('api'), bundle('roots', [{ inLine: 'none' }])]);
    await folder.once();
    expect(await codes(folder)).toEqual([0, 1]);
    for (const output of [[], ['-o', 'html']]) {
      const { stdout } = await folder.command('status', ...output);
      expect(stdout).toMatch(/Bundle roots: SourceBroken[^]*api: IssuerNotFound/);
      expect(stdout).not.toContain('all Ready');
    }
    expect(JSON.parse((await folder.command('status', '-o', 'json')).stdout).health).toMatchObject({
      ok: false,
      concerns: [
        { kind: 'Bundle', level: 'fault' },
        { namespace: 'default', name: 'api', level: 'warning', reason: 'IssuerNotFound' },
      ],
    });
    expect(await folder.command('explain', 'api')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/renewal will fail[^]*Cure: +Create it/),
    });
    expect(await folder.command('explain', 'bundle/roots')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('holds no certificate'),
    });
  });

  it('fails while --on-change does, and when an operator that was meant to stay is gone', async () => {
    const folder = folders([...pki(), certificate('api')]);
    await folder.once('--on-change', 'exit 7');
    expect((await folder.command('status')).stdout).toMatch(/^Operator: OnChangeFailed\n.*exit code 7/);
    expect(await codes(folder)).toEqual([0, 1]);
    const operator = folder.start('--on-change', 'true');
    onTestFinished(() => operator.stop());
    await until(async () => (await folder.command('status', '--strict')).code === 0);
    await operator.stop('SIGKILL');
    expect((await folder.command('status')).stdout).toMatch(/^Operator: NoOperator\n.*may be old/);
    expect(await codes(folder)).toEqual([0, 1]);
    await folder.once();
    expect(await codes(folder)).toEqual([0, 0]);
  });
});

describe('revoke', () => {
  const objects = [
    ...pki().slice(0, 2),
    issuer('ca', { ca: { secretName: 'root' }, trustSecretName: 'trust' }),
    certificate('api'),
  ];

  it.each([true, false])('takes --all and --serial, with an operator running: %s', async (running) => {
    const folder = folders([...objects, certificate('web')]);
    const { stderr } = await folder.once('--log-format', 'json');
    const [first, web] = ['api', 'web'].map((name) => folder.files(name)['tls.crt']);
    const [serial, webSerial] = [first, web].map((pem) => certsOf(pem)[0].serialNumber);
    expect(
      stderr
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    ).toContainEqual({
      ...{
        level: 'info',
        event: 'signed',
        serial: serial.toLowerCase(),
        subject: '',
        names: ['api.test'],
        reason: 'SecretMissing',
      },
      ...{ issuer: 'Issuer default/ca', requester: 'Certificate default/api' },
      ...Object.fromEntries(['time', 'msg', 'notBefore', 'notAfter'].map((field) => [field, expect.any(String)])),
    });
    const operator = running && folder.start();
    onTestFinished(() => operator && operator.stop());
    if (running) await until(() => operator.output.includes('Following'));
    const ask = async (...words) => [await folder.command(...words), running || (await folder.once())][0];
    await ask('renew', 'api');
    await until(() => folder.files('api')['tls.crt'] !== first);
    expect(await ask('revoke', 'api', '--all')).toMatchObject({ code: 0 });
    expect(await ask('revoke', '--serial', webSerial.replace(/..(?!$)/g, '$&:'), '--issuer', 'ca')).toMatchObject({
      code: 0,
    });
    await until(() => [first, web].every((pem) => /revoked/.test(verifyWithCrl(pem, folder.files('trust')))));

    await until(async () => (await folder.status('api')).revision === 3);
    const { serialNumber } = await folder.status('api');
    await ask('rotate', 'root', '--now');
    await until(async () => (await folder.status('api')).revision === 4);
    expect(await ask('revoke', 'api', '--all')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(`${serialNumber} .*key is gone`),
    });
  });

  it.each([
    [['--serial', '0a'], 2, 'go together'],
    [['api', '--serial', '0a', '--issuer', 'ca'], 2, 'either'],
    [['--serial', 'zz', '--issuer', 'ca'], 2, 'in hex'],
    [['--serial', '0a', '--issuer', 'cq'], 1, 'Did you mean "ca"?'],
    [['--serial', '0a', '--issuer', 'self'], 1, 'ca, vault or cfssl'],
  ])('refuses %j', async (words, code, message) => {
    const folder = folders(objects);
    await folder.once();
    expect(await folder.command('revoke', ...words)).toMatchObject({ code, stderr: expect.stringContaining(message) });
  });
});

describe('check, from an Ingress or a Gateway', () => {
  const metadata = { name: 'site' };
  const ingress = {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'Ingress',
    metadata,
    spec: { tls: [{ hosts: ['a.test'], secretName: 'site' }] },
  };
  const listeners = [{ hostname: 'a.test', tls: { certificateRefs: [{ name: 'site' }] } }];
  const gateway = { apiVersion: 'gateway.networking.k8s.io/v1beta1', kind: 'Gateway', metadata, spec: { listeners } };
  const strict = issuer('strict', { ca: { secretName: 'root' }, policy: { dnsNames: ['b.test'] } });

  it.each([
    [
      ingress,
      { 'perennial.dev/issuer': 'ca', 'nginx.ingress.kubernetes.io/ssl-redirect': 'true' },
      0,
      '0 errors, 0 warnings',
    ],
    [ingress, {}, 0, '4 objects, 0 errors'],
    [ingress, { 'perennial.dev/isuer': 'ca' }, 1, 'Did you mean "perennial.dev/issuer"?'],
    [gateway, { 'perenial.dev/issuer': 'ca' }, 1, 'Did you mean "perennial.dev/issuer"?'],
    [ingress, { 'certmanager.k8s.io/clusterissuer': 'ca' }, 1, 'Did you mean "cert-manager.io/cluster-issuer"?'],
    [gateway, { 'perennial.dev/issuer': 'strcit' }, 1, /Gateway default\/site: .*not declared. Did you mean "strict"/],
    [ingress, { 'perennial.dev/cluster-issuer': 'ca' }, 1, 'perennial.dev/issuer: ca'],
    [ingress, { 'perennial.dev/issuer': 'strict' }, 1, 'policy'],
    [ingress, { 'perennial.dev/issuer': 'ca', 'perennial.dev/duration': '3 months' }, 1, 'is not a duration'],
    [
      { ...ingress, spec: { tls: { hosts: 'a.test' } } },
      { 'perennial.dev/issuer': 'ca' },
      1,
      'spec.tls must be a list',
    ],
    [
      { ...ingress, spec: {} },
      { 'perennial.dev/issuer': 'ca' },
      0,
      'warning: Ingress default/site: It names an issuer and has no spec.tls',
    ],
  ])('judges row %#', async (object, annotations, code, said) => {
    const folder = folders(toYaml([...pki(), strict, annotated(object, annotations)]));
    expect(await perennial('check', folder.dir)).toMatchObject({
      code,
      stdout: typeof said === 'string' ? expect.stringContaining(said) : expect.stringMatching(said),
    });
  });
});
