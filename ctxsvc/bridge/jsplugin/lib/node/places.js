// Where a path of node:fs leads: to the host's files, which check the grants, the private directory or the plugin's own files.
const host = require('host')
const path = require('node/path')
const { bytesOf } = require('text')
const { DSH_HOME, HOME, OWN, WORKSPACE } = require('node/system')

let ownFiles // by path, in base64

const MEANINGS = {
  ENOENT: 'no such file or directory', EEXIST: 'file already exists', EISDIR: 'illegal operation on a directory',
  ENOTDIR: 'not a directory', ENOTEMPTY: 'directory not empty', EINVAL: 'invalid argument',
}
const CODES = { PLUGIN_DENIED: 'EACCES', FS_NOT_LOCAL: 'ENOTSUP', FS_NOT_DIRECTORY: 'ENOTDIR' }

function failure(code, syscall, file, meaning = MEANINGS[code]) {
  return Object.assign(new Error(`${code}: ${meaning}, ${syscall} '${file}'`), { code, syscall, path: String(file) })
}

function translated(error, syscall, file) {
  if (error.code === 'FS_NOT_FOUND') return failure('ENOENT', syscall, file)
  if (error.code === 'FS_NOT_REGULAR_FILE' && error.message.endsWith('a directory')) return failure('EISDIR', syscall, file)
  const code = CODES[error.code] ?? /\((E[A-Z]+)\)$/.exec(error.message)?.[1]
  return failure(code ?? 'EIO', syscall, file, error.message)
}

const nameOf = file => path.normalize(file?.href ? require('node/url').fileURLToPath(file) : String(file)).replace(/(?<=.)\/$/, '')
const below = (name, dir) => (name === dir || name.startsWith(`${dir}/`) ? name.slice(dir.length + 1) : undefined)
const isPrivate = file => below(nameOf(file), DSH_HOME) !== undefined
const isOwn = file => below(nameOf(file), OWN) !== undefined

// spelt turns the stand-ins for directories that the plugin is not told into what the host and its grants call them.
function spelt(file) {
  const name = nameOf(file)
  if (below(name, WORKSPACE) !== undefined) return below(name, WORKSPACE) || '.'
  return below(name, HOME) === undefined ? name : `~/${below(name, HOME)}`
}

// ask calls a method of the host's about a file. One that takes more than the path has that in members.
function ask(method, syscall, file, members, options) {
  const own = below(nameOf(file), OWN)
  const kept = below(nameOf(file), DSH_HOME)
  const call = (name, path) => host.callNow(name, members ? { path, ...members } : path, options)
  const isStat = method === 'stat' || method === 'lstat' // Only the host's files have links.
  try {
    if (own !== undefined) return askOwn(isStat ? 'stat' : method, own)
    if (kept === undefined) return call(`files.${method}`, spelt(file))
    if (!isStat) return call(`data.${method}`, kept)
    return kept === '' ? { dir: true, size: 0, mode: 0o40700 } : { ...call('data.stat', kept), path: nameOf(file) }
  } catch (error) {
    throw translated(error, syscall, file)
  }
}

// askOwn answers for the files that were bundled with the plugin.
function askOwn(method, name) {
  const files = (ownFiles ??= JSON.parse(native.ownFiles()) ?? {})
  const inside = Object.keys(files).map(file => (name ? below(file, name) : file)).filter(Boolean)
  const refuse = (code, message) => { throw Object.assign(new Error(message), { code }) }
  if (!['read', 'stat', 'list'].includes(method)) refuse('PLUGIN_DENIED', "the plugin's own files cannot be changed")
  if (!Object.hasOwn(files, name) && (inside.length === 0 || method === 'read')) refuse('FS_NOT_FOUND')
  if (method === 'read') return files[name]
  if (method === 'stat') return inside.length > 0 ? { dir: true, size: 0 } : { size: bytesOf(files[name], 'base64').length }
  return [...new Map(inside.map(file => [file.split('/')[0], file.includes('/')]))].map(([name, dir]) => ({ name, dir }))
}

// peek describes a file that is about to be changed, if it can. It leaves a refusal to the change, which names the right grant.
function peek(method, file) {
  try {
    return ask(method, method, file, undefined, { quiet: true })
  } catch {
    return undefined
  }
}

// While the plugin describes itself, a change is only noted. It is made when the plugin starts.
function change(method, syscall, file, members) {
  if (host.isConnected()) return ask(method, syscall, file, members)
  host.trial.touched = true
}

// withModeIfAny is for a mode that the script did not choose, which must not fail it on files that have no modes.
function withModeIfAny(mode, work) {
  try {
    work(mode)
  } catch (error) {
    if (error.code !== 'ENOTSUP') throw error
    work(undefined)
  }
}

module.exports = { ask, below, change, failure, isOwn, isPrivate, nameOf, peek, spelt, translated, withModeIfAny }
