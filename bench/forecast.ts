/** A year's forecast of one tree of 1,000 entries, against that of the same Certificates declared one by one. */
import { folders } from '../test/support/folder.ts';
import { certificate, pki, tree } from '../test/support/manifests.ts';
import { perennial } from '../test/support/processes.ts';
import { inTurns, overFloor, report, timed } from './measure.ts';

const names = Array.from({ length: 999 }, (_, index) => `leaf-${index}`);
const entries = names.map((name) => ({ name, signedBy: 'root', dnsNames: [`${name}.test`] }));
const grown = folders([tree('pki', { certificates: [{ name: 'root', isCA: true, duration: '3650d' }, ...entries] })]);
const plain = folders([...pki(), ...names.map((name) => certificate(name))]);

const timeOf = ({ dir }) =>
  timed(async () => {
    const { code, stdout, stderr } = await perennial('forecast', '--dir', dir, '--for', '1y');
    if (code !== 0) throw new Error(`The forecast failed: ${stderr}${stdout}`);
  });

const rounds = await inTurns(async () => ({
  floor: () => timeOf(plain),
  ours: async () => ({ time: await timeOf(grown) }),
}));
report([overFloor('Forecast of a tree of 1,000, over plain Certificates', rounds, 1.3)]);
