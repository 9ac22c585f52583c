/**
 * npm run bench -- [PART...] [--certificates 2000] [--rsa-certificates 200] [--rounds 5] [--orders 100] [--idle 0]
 * npm run bench -- --against DIR
 * npm run bench -- --cert-manager CONTROLLER
 */
import { options, parts } from './options.ts';

const all = [
  'local',
  'scale',
  'rsa',
  'secrets',
  'failover',
  'acme',
  'delivery',
  'public-roots',
  'tenants',
  'forecast',
  'probes',
  'pods',
  'keys',
];
const chosen = [...['against', 'cert-manager'].filter((part) => options[part] !== undefined), ...parts];
for (const part of chosen.length > 0 ? chosen : all) await import(`./${part}.ts`);
process.exit();
