/** docs/reference.md, from the schemas, the commands, the annotations, the reasons and the metrics themselves. */
import { annotationMeanings } from '../src/api/annotations.ts';
import { crds } from '../src/api/crds.ts';
import { group } from '../src/api/kinds.ts';
import { reasonGroups } from '../src/api/reasons.ts';
import { createProgram } from '../src/cli/program.ts';
import { table as theirs } from '../src/compat/cert-manager/table.ts';
import { createOperator } from '../src/operator.ts';
import { metricsOf } from '../src/reports/metrics.ts';

const code = (text) => `\`${text}\``;
const cell = (text = '') => text.replaceAll('|', '\\|').replace(/(?<!`[^`]*)[*$<]/g, '\\$&');
const table = (heading, rows) =>
  [heading, heading.map(() => '---'), ...rows].map((row) => `| ${row.map(cell).join(' | ')} |`).join('\n');

function typeOf(schema) {
  if (schema.items) return `list of ${typeOf(schema.items)}`;
  return schema.additionalProperties ? 'map' : schema.type;
}
/** A reference to a Secret, and a field that `known` has, are not spelt out again. */
const fieldsOf = ({ properties = {}, required = [] }, prefix, known = {}) =>
  Object.entries(properties).flatMap(([name, field]) => {
    if (JSON.stringify(known[name]) === JSON.stringify(field)) return [];
    const inner = field.items ?? field;
    const isRef = /secretRef$/i.test(name);
    const type = `${isRef ? '`name`, `key`' : typeOf(field)}${required.includes(name) ? ', required' : ''}`;
    const unsaid = inner.enum?.some((value) => !field.description.includes(value))
      ? ` One of: ${inner.enum.join(', ')}.`
      : '';
    const key = isRef ? ` ${inner.properties.key.description.replace('Its key. Default', 'The default key')}` : '';
    const below = isRef
      ? []
      : fieldsOf(inner, `${prefix}${name}${field.items ? '[]' : ''}.`, prefix ? {} : known[''] && known['']);
    return [[code(prefix + name), type, field.description + unsaid + key], ...below];
  });

function fields() {
  const schemas = Object.fromEntries(
    crds().map(({ spec }) => [spec.names.kind, spec.versions[0].schema.openAPIV3Schema]),
  );
  const section = (kind, heading = kind, known = undefined, more = '') => {
    const { description, properties } = schemas[kind];
    const rows = [
      ...fieldsOf(properties.spec, '', known),
      ...fieldsOf(properties.status, 'status.').filter(([name]) => !name.includes('[]')),
    ];
    return `### ${heading}\n\n${description}${more}\n\n${table(['Field', 'Type', 'Meaning'], rows)}`;
  };
  return [
    section('Certificate'),
    section('Issuer', 'Issuer and ClusterIssuer', undefined, ' A ClusterIssuer signs those of any namespace.'),
    section(
      'CertificateTree',
      undefined,
      { '': schemas.Certificate.properties.spec.properties },
      ' `defaults` and each entry take the fields of a Certificate too.',
    ),
    section('Bundle'),
    section('KeyProvider'),
  ].join('\n\n');
}

const program = await createProgram();

function commands() {
  const help = program.createHelp();
  return help
    .visibleCommands(program)
    .filter((command) => command.name() !== 'help')
    .map((command) => {
      const rows = [
        ...command.registeredArguments.map((argument) => [code(argument.name()), help.argumentDescription(argument)]),
        ...command.options.map((option) => [
          code(option.flags),
          help.optionDescription(option).replace(/, preset: "true"/, ''),
        ]),
      ];
      const description = command.description().replace(/^./, (letter) => letter.toUpperCase());
      return `### \`${command.name()}\`\n\n${description}.\n\n${table(['Argument', 'Meaning'], rows)}`;
    })
    .join('\n\n');
}

const annotations = () =>
  table(
    ['Annotation', 'On', 'Effect'],
    [
      ...Object.entries(annotationMeanings).map(([name, meaning]) => [code(name), ...meaning]),
      ...theirs
        .filter(({ sets }) => sets)
        .map(({ names: [key], sets: [path, as] }) => [
          code(key.replace(/^[^/]+/, group)),
          'Ingress, Gateway',
          `${as === 'more' ? 'Adds to' : 'Sets'} ${code(path)}.`,
        ]),
    ],
  );

const metrics = () =>
  table(
    ['Metric', 'Type', 'Labels', 'Meaning'],
    metricsOf(createOperator({ certManager: {} }))
      .getMetricsAsArray()
      .filter(({ name }) => /^(perennial|certmanager)_/.test(name))
      .map(({ name, type, labelNames, help }) => [code(name), type, labelNames.join(', '), help]),
  );

export const reference = () => `<!-- Made by "npm run generate". -->

# Reference

[Fields](#fields) · [Commands](#commands) · [Annotations](#annotations) · [Reasons](#reasons) · [Metrics](#metrics)

## Fields

All kinds are in \`${group}/v1\`. Fields are under \`spec\`, unless they start with \`status\`.

${fields()}

## Commands

${commands()}

## Annotations

${annotations()}

## Reasons

The message beside a reason names the field and the cure. A CertificateRequest has cert-manager's reasons.

${table(
  ['Reason', 'Meaning'],
  reasonGroups.map(([meaning, reasons]) => [reasons.map(code).join(', '), meaning]),
)}

## Metrics

\`--metrics-address\` serves these at \`/metrics\`, with Node's usual \`process_\` and \`nodejs_\` series.

${metrics()}
`;

const places = {
  Ingress: 'Ingresses, Gateways and ListenerSets',
  Certificate: 'Certificates',
  Issuer: 'Issuers and ClusterIssuers',
  Secret: 'Secrets',
  Request: 'CertificateRequests and CertificateSigningRequests',
  Injection: 'Injection',
  Flag: 'Flags of the controller and the injector',
  Bundle: "trust-manager's Bundles",
  TrustFlag: 'Flags of trust-manager',
  Other: 'The rest',
};
const supports = { same: 'The same', needs: 'The same, if set up', differs: 'Differs', no: 'Not served' };

const rowsOn = (place) =>
  theirs
    .filter(({ on }) => on === place)
    .map(({ names, support, note, sets }) => [
      names.map((name) => (name.includes(' ') ? name : code(name))).join(', '),
      supports[support],
      note ?? (sets ? `${sets[1] === 'more' ? 'Adds to' : 'Sets'} ${code(sets[0])}.` : ''),
    ]);

export const certManagerTable = () => `<!-- Made by "npm run generate". -->

# cert-manager, point by point

How Perennial serves each annotation, label and flag of cert-manager 1.21 and trust-manager 0.24. A field that is not listed is served in the same way.
[In the place of cert-manager](cert-manager.md) tells how to move.

${Object.entries(places)
  .map(([place, heading]) => `## ${heading}\n\n${table(['What', 'In Perennial', 'Note'], rowsOn(place))}`)
  .join('\n\n')}
`;
