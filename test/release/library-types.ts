/** The library's types as facts. They go by structure, so no inner name or file is among them. */
import { join } from 'node:path';
import ts from 'typescript';
import { repository } from '../support/programs.ts';

const entry = join(repository, 'src', 'index.ts');

const isOptional = (member) => member.flags & ts.SymbolFlags.Optional;
const isObject = (type) => type.flags & ts.TypeFlags.Object || type.isIntersection();
/** Promise, Array and Node's own types are known by their names. A Record is not one of them. */
const isBuiltIn = (type) =>
  !(type.objectFlags & ts.ObjectFlags.Mapped) &&
  type.symbol?.declarations?.some((one) => /node_modules\/(typescript|@types)\//.test(one.getSourceFile().fileName));

/**
 * What lies at and below a place. A value flows "in" to the library or "out" of it, and that decides what breaks a program:
 * a member that it must now give, or a type that it may now get. With no flow, only what exists is noted.
 */
function factsAt(checker, type, { path, flow, above = [] }) {
  if (above.includes(type)) return [];
  const below = (inner, step, innerFlow = flow) =>
    factsAt(checker, inner, { path: path + step, flow: innerFlow, above: [...above, type] });
  const is = (name) => [
    ...(name === 'undefined' ? [] : [`${path}: ${name}`]),
    ...(flow === 'out' ? [`${path} may be ${name}`] : []),
  ];

  if (type.isUnion()) return type.types.flatMap((inner) => below(inner, ''));
  if (type.isIntersection() && type.types.some(({ flags }) => flags & ts.TypeFlags.String)) return is('string');
  if (type.isTypeParameter()) return below(checker.getBaseConstraintOfType(type) ?? checker.getUnknownType(), '');
  if (!isObject(type)) return is(checker.typeToString(type));
  if (isBuiltIn(type)) {
    const given = type.objectFlags & ts.ObjectFlags.Reference ? checker.getTypeArguments(type) : [];
    const isContainer = /^(Promise|Array|ReadonlyArray)$/.test(type.symbol.name);
    return [...is(type.symbol.name), ...(isContainer ? below(given[0], '<>') : [])];
  }

  const facts = is(type.getCallSignatures().length > 0 ? 'function' : 'object');
  for (const member of type.getProperties()) {
    facts.push(...below(checker.getTypeOfSymbol(member), `.${member.name}`));
    if (flow === 'in' && !isOptional(member)) facts.push(`${path} requires ${member.name}`);
  }
  for (const index of checker.getIndexInfosOfType(type)) facts.push(...below(index.type, '.*'));
  for (const call of type.getCallSignatures()) {
    for (const [index, parameter] of call.parameters.entries()) {
      facts.push(...below(checker.getTypeOfSymbol(parameter), `(${index})`, { in: 'out', out: 'in' }[flow]));
      if (flow === 'out' && !checker.isOptionalParameter(parameter.valueDeclaration))
        facts.push(`${path} requires argument ${index}`);
    }
    facts.push(...below(call.getReturnType(), '()'));
  }
  return facts;
}

export function libraryTypes() {
  const { config } = ts.readConfigFile(join(repository, 'tsconfig.json'), ts.sys.readFile);
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, repository);
  const program = ts.createProgram([entry], options);
  const checker = program.getTypeChecker();
  return checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry))).flatMap((exported) => {
    const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
    const path = exported.name;
    return symbol.flags & ts.SymbolFlags.Value
      ? factsAt(checker, checker.getTypeOfSymbol(symbol), { path, flow: 'out' })
      : factsAt(checker, checker.getDeclaredTypeOfSymbol(symbol), { path });
  });
}
