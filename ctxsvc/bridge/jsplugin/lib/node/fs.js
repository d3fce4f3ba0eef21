// node:fs. Each operation is written once, as a synchronous one.
const host = require('host')
const path = require('node/path')
const { missing } = require('errors')
const { bytesOf } = require('text')
const { DSH_HOME } = require('node/system')
const { ask, change, failure, isOwn, isPrivate, nameOf, peek, spelt, translated, withModeIfAny } = require('node/places')

const KIND_BITS = 0o170000
const KINDS = {
  isFile: 0o100000, isDirectory: 0o40000, isSymbolicLink: 0o120000,
  isFIFO: 0o10000, isSocket: 0o140000, isCharacterDevice: 0o20000, isBlockDevice: 0o60000,
}

const encodingOf = options => (typeof options === 'string' ? options : options?.encoding) ?? undefined
const descriptorOf = file => (typeof file === 'number' ? file : file?.fd)

const modeOf = ({ mode, dir, link }) => mode ?? (link ? 0o120777 : dir ? 0o40755 : 0o100644)

// There is one set of predicates for each kind, since a directory may have very many entries.
const predicates = new Map(Object.values(KINDS).map(kind => [
  kind, Object.fromEntries(Object.entries(KINDS).map(([name, bits]) => [name, () => bits === kind])),
]))
const kindOf = info => predicates.get(modeOf(info) & KIND_BITS)

function describe(method, file, { throwIfNoEntry = true } = {}) {
  try {
    const info = ask(method, method, file)
    const mtimeMs = info.modifiedMs ?? Date.now() // What has no time of its own must never look unchanged.
    return { ...kindOf(info), mode: modeOf(info), size: info.size, mtimeMs, mtime: new Date(mtimeMs) }
  } catch (error) {
    if (throwIfNoEntry || (error.code !== 'ENOENT' && error.code !== 'ENOTDIR')) throw error
  }
}

const stat = (file, options) => describe('stat', file, options)
const lstat = (file, options) => describe(/\/\.?$/.test(file) ? 'stat' : 'lstat', file, options) // A last slash follows a link.
const realpath = file => ask('stat', 'realpath', file).path ?? nameOf(file)

function readlink(file) {
  const { link } = ask('lstat', 'readlink', file)
  if (!link) throw failure('EINVAL', 'readlink', file)
  return link
}

function readFile(file, options) {
  const descriptor = descriptorOf(file)
  const bytes = descriptor === undefined ? native.encode(ask('read', 'open', file) ?? '', 'base64') : require('node/handles').readRest(descriptor)
  const encoding = encodingOf(options)
  if (/^utf-?8$/i.test(encoding)) return native.decode(bytesOf(bytes), 'utf8')
  return encoding ? Buffer.from(bytes).toString(encoding) : Buffer.from(bytes)
}

function permissionsOf(mode) {
  if (mode === undefined || mode === null) return undefined
  const bits = typeof mode === 'string' ? parseInt(mode, 8) : mode
  if (!Number.isInteger(bits)) throw new TypeError(`${mode} is not a mode`)
  return bits & 0o777
}

function writeFile(file, data, options) {
  const flag = options?.flag ?? 'w'
  if (!/^(wx?\+?|a[xs]?\+?|rs?\+)$/.test(flag)) throw missing(`flag ${flag} for a write in node:fs`)
  const bytes = bytesOf(data, encodingOf(options))
  if (descriptorOf(file) !== undefined) return void require('node/handles').writeSync(descriptorOf(file), bytes)
  const content = { data: native.decode(bytes, 'base64'), mode: permissionsOf(options?.mode) }
  if (content.mode === 0) throw missing(`mode ${options.mode} in node:fs`) // The host would take it for the default.
  if (flag.includes('x') && peek('lstat', file)) throw failure('EEXIST', 'open', file)
  if (flag[0] === 'r') change('writeAt', 'open', file, { data: content.data, offset: 0 })
  else change(flag[0] === 'a' ? 'append' : 'write', 'open', file, content)
}

const appendFile = (file, data, options) =>
  writeFile(file, data, { encoding: encodingOf(options), flag: options?.flag ?? 'a', mode: options?.mode })

const list = dir => ask('list', 'scandir', dir) ?? []

function readdir(dir, options) {
  function walk(within) {
    const parentPath = path.join(nameOf(dir), within)
    return list(parentPath).flatMap(entry => [
      options?.withFileTypes ? { ...kindOf(entry), name: entry.name, parentPath } : path.join(within, entry.name),
      ...(entry.dir && options?.recursive ? walk(path.join(within, entry.name)) : []),
    ])
  }
  return walk('')
}

// remove takes a directory of the private one with all that it holds, and any other only if it is empty.
const remove = file => void change('remove', 'unlink', file)

function unlink(file) {
  if (peek('lstat', file)?.dir) throw failure('EISDIR', 'unlink', file)
  remove(file)
}

function rmdir(dir, options) {
  if (options?.recursive) return rm(dir, options)
  if (!describe('lstat', dir).isDirectory()) throw failure('ENOTDIR', 'rmdir', dir)
  if (list(dir).length > 0) throw failure('ENOTEMPTY', 'rmdir', dir)
  remove(dir)
}

function rm(file, { recursive, force } = {}) {
  const found = describe('lstat', file, { throwIfNoEntry: !force })
  if (found?.isDirectory() && !recursive) throw failure('EISDIR', 'rm', file)
  // A link to a directory is listed as no directory, so what it leads to is left alone.
  const empty = dir => list(dir).forEach(entry => {
    if (entry.dir) empty(path.join(dir, entry.name))
    remove(path.join(dir, entry.name))
  })
  try {
    if (found) remove(file) // That is all for a file, a link or an empty directory.
  } catch (error) {
    if (!found.isDirectory() || !['ENOTEMPTY', 'EIO'].includes(error.code)) throw error
    empty(nameOf(file))
    remove(file)
  }
}

// isKnownDirectory spares a plugin the grant to write a directory that it only makes sure of.
const isKnownDirectory = dir => ['.', '~/'].includes(spelt(dir)) || peek('stat', dir)?.dir

function mkdir(dir, options) {
  const { recursive, mode } = typeof options === 'object' ? options ?? {} : { mode: options }
  let made = 0
  try {
    if (isKnownDirectory(dir)) throw failure('EEXIST', 'mkdir', dir)
    made = change('mkdir', 'mkdir', dir, { mode: permissionsOf(mode) ?? (isPrivate(dir) ? 0o700 : 0o777) })
  } catch (error) {
    if (!recursive || error.code !== 'EEXIST' || !isKnownDirectory(dir)) throw error
  }
  if (recursive && made > 0) return path.join(nameOf(dir), ...Array(made - 1).fill('..')) // That is the first that it made.
}

function mkdtemp(prefix) {
  const dir = prefix + native.uuid().slice(0, 6)
  withModeIfAny(0o700, mode => mkdir(dir, mode))
  return dir
}

function rename(from, to) {
  if (!host.isConnected()) return void (host.trial.touched = true)
  const moveByCopy = () => require('node/copies').moveByCopy(from, to)
  if ([from, to].some(file => isPrivate(file) || isOwn(file))) return moveByCopy()
  try {
    host.callNow('files.rename', { from: spelt(from), to: spelt(to) })
  } catch (error) {
    if (error.code !== 'FS_NOT_LOCAL') throw translated(error, 'rename', from)
    moveByCopy()
  }
}

function chmod(file, mode) {
  const permissions = permissionsOf(mode)
  if (permissions === undefined) throw new TypeError('chmod needs a mode')
  // The private directory itself always stays the user's alone.
  if (nameOf(file) !== DSH_HOME) change('chmod', 'chmod', file, { mode: permissions })
}

const operations = {
  appendFile, chmod, lstat, mkdir, mkdtemp, readFile, readdir, readlink, realpath, rename, rm, rmdir, stat, unlink, writeFile,
  access: file => void stat(file),
  copyFile: (...args) => require('node/copies').copyFile(...args),
  cp: (...args) => require('node/copies').cp(...args),
}

exports.constants = { F_OK: 0, X_OK: 1, W_OK: 2, R_OK: 4, COPYFILE_EXCL: 1 }
exports.promises = { constants: exports.constants }
for (const [name, operation] of Object.entries(operations)) {
  exports[`${name}Sync`] = operation
  exports.promises[name] = async (...args) => operation(...args)
  exports[name] = (...args) => require('node/util').callbackify(exports.promises[name])(...args)
}
for (const name of 'closeSync createReadStream createWriteStream fstatSync fsyncSync openSync readSync writeSync'.split(' ')) {
  exports[name] = (...args) => require('node/handles')[name](...args)
}
exports.promises.open = async (...args) => require('node/handles').open(...args)
exports.existsSync = file => {
  try {
    return stat(file, { throwIfNoEntry: false }) !== undefined
  } catch {
    return false
  }
}
