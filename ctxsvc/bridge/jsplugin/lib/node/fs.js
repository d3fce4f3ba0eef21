// node:fs, on the host's methods for files, which check the grants. Each operation is written once, as a synchronous one.
const host = require('host')
const path = require('node/path')
const { missing } = require('errors')
const { bytesOf, concat } = require('text')
const { DSH_HOME, HOME, OWN, WORKSPACE } = require('node/system')

// The host makes a directory when a file is written in it. Until then it is only here.
const promised = new Set()
let ownFiles // by path, in base64

const MEANINGS = {
  ENOENT: 'no such file or directory', EEXIST: 'file already exists', EISDIR: 'illegal operation on a directory',
  ENOTDIR: 'not a directory', ENOTEMPTY: 'directory not empty',
}

function failure(code, syscall, file, meaning = MEANINGS[code]) {
  return Object.assign(new Error(`${code}: ${meaning}, ${syscall} '${file}'`), { code, syscall, path: String(file) })
}

const nameOf = file => path.normalize(file?.href ? require('node/url').fileURLToPath(file) : String(file)).replace(/(?<=.)\/$/, '')
const below = (name, dir) => (name === dir || name.startsWith(`${dir}/`) ? name.slice(dir.length + 1) : undefined)

// spelt turns the stand-ins for directories that the plugin is not told into what the host and its grants call them.
function spelt(file) {
  const name = nameOf(file)
  if (below(name, WORKSPACE) !== undefined) return below(name, WORKSPACE) || '.'
  return below(name, HOME) === undefined ? name : `~/${below(name, HOME)}`
}

// ask calls a method of the host's about a file, with the data and the mode if it is a write.
function ask(method, syscall, file, content) {
  const own = below(nameOf(file), OWN)
  const kept = below(nameOf(file), DSH_HOME)
  try {
    if (own !== undefined) return askOwn(method, own)
    if (kept !== undefined) return askData(method, kept, content?.data)
    return host.callNow(method, content ? { path: spelt(file), ...content } : spelt(file))
  } catch (error) {
    throw translated(error, syscall, file)
  }
}

function translated(error, syscall, file) {
  if (error.code === 'FS_NOT_FOUND') return failure('ENOENT', syscall, file)
  const code = { PLUGIN_DENIED: 'EACCES', FS_NOT_LOCAL: 'ENOTSUP' }[error.code] ?? /\((E[A-Z]+)\)$/.exec(error.message)?.[1]
  return failure(code ?? 'EIO', syscall, file, error.message)
}

// askData puts what a plugin would keep in the harness's home in its own private directory.
function askData(method, name, data) {
  const request = data === undefined ? name : { path: name, data }
  if (method !== 'files.stat') return host.callNow(method.replace('files', 'data'), request)
  if (name === '') return { dir: true, size: 0 }
  const entry = host.callNow('data.list', path.dirname(name).replace(/^\.$/, ''))?.find(entry => entry.name === path.basename(name))
  if (!entry) throw Object.assign(new Error(), { code: 'FS_NOT_FOUND' })
  return { dir: entry.dir, get size() { return entry.dir ? 0 : bytesOf(host.callNow('data.read', name) ?? '', 'base64').length } }
}

// askOwn answers for the files that were bundled with the plugin.
function askOwn(method, name) {
  const files = (ownFiles ??= JSON.parse(native.ownFiles()) ?? {})
  const inside = Object.keys(files).map(file => (name ? below(file, name) : file)).filter(Boolean)
  const refuse = (code, message) => { throw Object.assign(new Error(message), { code }) }
  if (method === 'files.write' || method === 'files.remove') refuse('PLUGIN_DENIED', "the plugin's own files cannot be changed")
  if (!Object.hasOwn(files, name) && (inside.length === 0 || method === 'files.read')) refuse('FS_NOT_FOUND')
  if (method === 'files.read') return files[name]
  if (method === 'files.stat') return inside.length > 0 ? { dir: true, size: 0 } : { size: bytesOf(files[name], 'base64').length }
  return [...new Map(inside.map(file => [file.split('/')[0], file.includes('/')]))].map(([name, dir]) => ({ name, dir }))
}

const encodingOf = options => (typeof options === 'string' ? options : options?.encoding) ?? undefined

const kind = (dir = false) => ({ isDirectory: () => dir, isFile: () => !dir, isSymbolicLink: () => false })

function stat(file, { throwIfNoEntry = true } = {}) {
  try {
    const info = promised.has(spelt(file)) ? { dir: true, size: 0 } : ask('files.stat', 'stat', file)
    const mtimeMs = info.modifiedMs ?? Date.now() // What has no time of its own must never look unchanged.
    return { ...kind(info.dir), mode: info.dir ? 0o40755 : 0o100644, mtimeMs, mtime: new Date(mtimeMs), get size() { return info.size } }
  } catch (error) {
    if (throwIfNoEntry || error.code !== 'ENOENT') throw error
  }
}

const exists = file => stat(file, { throwIfNoEntry: false }) !== undefined

function readFile(file, options) {
  const bytes = native.encode(ask('files.read', 'open', file) ?? '', 'base64')
  const encoding = encodingOf(options)
  if (/^utf-?8$/i.test(encoding)) return native.decode(bytesOf(bytes), 'utf8')
  return encoding ? Buffer.from(bytes).toString(encoding) : Buffer.from(bytes)
}

// While the plugin describes itself, a change is only noted. It is made when the plugin starts.
function change(method, syscall, file, content) {
  if (host.isConnected()) ask(method, syscall, file, content)
  else host.trial.touched = true
}

function permissionsOf(mode) {
  if (mode === undefined || mode === null) return undefined
  const permissions = (typeof mode === 'string' ? parseInt(mode, 8) : mode) & 0o777
  if (permissions === 0) throw missing(`mode ${mode} in node:fs`) // The host would take it for the default.
  return permissions
}

function writeFile(file, data, options) {
  const flag = options?.flag ?? 'w'
  if (!/^(wx?\+?|a[xs]?\+?|rs?\+)$/.test(flag)) throw missing(`flag ${flag} for a write in node:fs`)
  let bytes = bytesOf(data, encodingOf(options))
  if (flag.includes('x') && exists(file)) throw failure('EEXIST', 'open', file)
  if (flag.includes('a') && exists(file)) bytes = concat([readFile(file), bytes])
  if (flag.includes('r')) bytes = concat([bytes, readFile(file).subarray(bytes.length)])
  change('files.write', 'open', file, { data: native.decode(bytes, 'base64'), mode: permissionsOf(options?.mode) })
}

function list(dir) {
  try {
    return ask('files.list', 'scandir', dir) ?? []
  } catch (error) {
    if (error.code === 'ENOENT' && promised.has(spelt(dir))) return []
    throw error
  }
}

function readdir(dir, options) {
  const walk = within => list(path.join(nameOf(dir), within)).flatMap(({ name, dir: isDir }) => [
    options?.withFileTypes ? { ...kind(isDir), name, parentPath: path.join(nameOf(dir), within) } : path.join(within, name),
    ...(isDir && options?.recursive ? walk(path.join(within, name)) : []),
  ])
  return walk('')
}

const isPrivate = file => below(nameOf(file), DSH_HOME) !== undefined

// remove takes a directory of the private one with all that it holds, and any other only if it is empty.
function remove(file) {
  const wasPromised = promised.delete(spelt(file))
  if (!wasPromised || exists(file)) change('files.remove', 'unlink', file)
}

function unlink(file) {
  if (isPrivate(file) && stat(file).isDirectory()) throw failure('EISDIR', 'unlink', file)
  remove(file)
}

function rmdir(dir, options) {
  if (options?.recursive) return rm(dir, options)
  if (!stat(dir).isDirectory()) throw failure('ENOTDIR', 'rmdir', dir)
  if (list(dir).length > 0) throw failure('ENOTEMPTY', 'rmdir', dir)
  remove(dir)
}

function rm(file, { recursive, force } = {}) {
  const found = stat(file, { throwIfNoEntry: !force })
  if (found?.isDirectory() && !recursive) throw failure('EISDIR', 'rm', file)
  // A link to a directory is listed as no directory, so what it leads to is left alone.
  const empty = dir => list(dir).forEach(entry => {
    if (entry.dir) empty(path.join(dir, entry.name))
    remove(path.join(dir, entry.name))
  })
  try {
    if (found) remove(file) // That is all for a file, a link or an empty directory.
  } catch (error) {
    if (!found.isDirectory() || error.code !== 'EIO') throw error
    empty(nameOf(file))
    remove(file)
  }
  for (const dir of promised) if (below(dir, spelt(file))) promised.delete(dir)
}

function mkdir(dir, options) {
  if (!options?.recursive && exists(dir)) throw failure('EEXIST', 'mkdir', dir) // Programs use this as a lock.
  promised.add(spelt(dir))
}

const copyFile = (from, to, mode) => writeFile(to, readFile(from), { flag: mode & exports.constants.COPYFILE_EXCL ? 'wx' : 'w' })

function writeCopy(from, to, { force = true, errorOnExist } = {}) {
  if (force || !exists(to)) copyFile(from, to)
  else if (errorOnExist) throw failure('EEXIST', 'cp', to)
}

function cp(from, to, options) {
  const wanted = options?.filter?.(nameOf(from), nameOf(to)) ?? true
  if (wanted.then) throw missing('asynchronous filter in fs.cp')
  if (!wanted) return
  if (!stat(from).isDirectory()) return writeCopy(from, to, options)
  if (!options?.recursive) throw failure('EISDIR', 'cp', from)
  mkdir(to, options)
  for (const { name } of list(from)) cp(path.join(nameOf(from), name), path.join(nameOf(to), name), options)
}

const realpath = file => ask('files.stat', 'realpath', file).path ?? nameOf(file)

// moveByCopy serves where the host cannot rename: in the private directory, and on another machine.
function moveByCopy(from, to) {
  if (nameOf(from) === nameOf(to)) return
  if (stat(from).isDirectory()) throw failure('EXDEV', 'rename', from, 'only a file can be moved here')
  if (exists(to) && realpath(from) === realpath(to)) return // Removing one name could remove the only copy.
  copyFile(from, to)
  unlink(from)
}

function rename(from, to) {
  if (!host.isConnected()) return void (host.trial.touched = true)
  if ([from, to].some(file => isPrivate(file) || below(nameOf(file), OWN) !== undefined)) return moveByCopy(from, to)
  try {
    host.callNow('files.rename', { from: spelt(from), to: spelt(to) })
  } catch (error) {
    if (error.code === 'FS_NOT_LOCAL') return moveByCopy(from, to)
    if (error.code !== 'FS_NOT_FOUND' || !promised.has(spelt(from))) throw translated(error, 'rename', from)
  }
  const moved = [...promised].filter(dir => below(dir, spelt(from)) !== undefined)
  for (const dir of moved) promised.delete(dir)
  for (const dir of moved) promised.add(path.join(spelt(to), below(dir, spelt(from))))
}

// Only the private directory is the user's alone already, so only there is it true that nothing needs doing.
function chmod(file) {
  if (!isPrivate(file)) throw failure('ENOTSUP', 'chmod', file, 'a plugin cannot change modes')
}

const operations = {
  readFile, writeFile, readdir, stat, unlink, rm, rmdir, mkdir, copyFile, cp, chmod, realpath, rename,
  lstat: stat,
  access: file => void stat(file),
  appendFile: (file, data, options) => writeFile(file, data, { encoding: encodingOf(options), flag: options?.flag ?? 'a', mode: options?.mode }),
  mkdtemp(prefix) {
    const dir = prefix + native.uuid().slice(0, 6)
    try {
      change('files.remove', 'mkdtemp', dir) // A refusal of this names the parent, which a grant can name too.
    } catch (error) {
      if (error.code !== 'ENOENT') throw error
    }
    mkdir(dir)
    return dir
  },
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
    return exists(file)
  } catch {
    return false
  }
}
