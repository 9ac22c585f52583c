/** A real BIND, authoritative for example.test and other.test. */
import { randomBytes } from 'node:crypto';
import { Resolver } from 'node:dns/promises';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../ports.ts';
import { run, scratch, start, until } from '../processes.ts';
import { program } from '../programs.ts';

export const tsigAlgorithms = ['md5', 'sha1', 'sha256', 'sha512'];

export async function startBind() {
  const [directory, port] = [scratch(), await freePort()];
  const secret = randomBytes(32).toString('base64');
  const grants = tsigAlgorithms.map((hash) => `grant key-${hash} zonesub TXT;`).join(' ');
  const zones = ['example.test', 'other.test'].map((zone) => {
    const records = ['@ SOA ns admin 1 60 60 60 1', '@ NS ns', 'ns A 127.0.0.1', 'web A 127.0.0.1', 'www A 127.0.0.1'];
    writeFileSync(join(directory, zone), `$TTL 1\n${records.join('\n')}\n`);
    return `zone "${zone}" { type primary; file "${zone}"; update-policy { ${grants} grant admin zonesub ANY; }; };`;
  });
  const key = (name, hash) => `key "${name}" { algorithm hmac-${hash}; secret "${secret}"; };`;
  const config = `
    options {
      directory "${directory}"; pid-file none; session-keyfile none;
      listen-on port ${port} { 127.0.0.1; }; listen-on-v6 { none; };
      recursion no; dnssec-validation no; notify no; minimal-responses yes;
    };
    controls {};
    ${[key('admin', 'sha256'), ...tsigAlgorithms.map((hash) => key(`key-${hash}`, hash)), ...zones].join('\n')}`;
  writeFileSync(join(directory, 'named.conf'), config);
  const named = start(program('named'), ['-g', '-4', '-n', '1', '-c', join(directory, 'named.conf')]);
  const address = `127.0.0.1:${port}`;
  const resolver = new Resolver({ timeout: 1000 });
  resolver.setServers([address]);
  await until(async () => /running$/m.test(named.output) && resolver.resolveSoa('other.test')).catch((error) => {
    throw new Error(`BIND did not start:\n${named.output.slice(-2000)}`, { cause: error });
  });

  return {
    address,
    port,
    secret,
    stop: () => named.stop('SIGKILL'),
    /** The values at a name, as Node's own resolver sees them. */
    txt: (name) =>
      resolver.resolveTxt(name).then(
        (records) => records.map((parts) => parts.join('')).sort(),
        (error) => (['ENOTFOUND', 'ENODATA'].includes(error.code) ? [] : Promise.reject(error)),
      ),
    /** Runs nsupdate's commands, such as "add NAME 1 TXT VALUE". */
    async update(commands, zone = 'example.test') {
      const lines = [
        `server 127.0.0.1 ${port}`,
        `zone ${zone}`,
        ...commands.map((command) => `update ${command}`),
        'send',
        '',
      ];
      const { code, stderr } = await run(program('nsupdate'), ['-v', '-y', `hmac-sha256:admin:${secret}`], {
        input: lines.join('\n'),
      });
      if (code !== 0) throw new Error(`nsupdate: ${stderr}`);
    },
  };
}
