// The service fs, on node:fs. A target's key is its absolute path.
const fs = require('node/fs')
const path = require('node/path')
const { FsError } = require('harness/helpers').fs

const CODES = { ENOENT: 'FS_NOT_FOUND', EACCES: 'FS_PERMISSION_DENIED' }

const coded = work => async (...args) => {
  try {
    return work(...args)
  } catch (error) {
    throw error.syscall ? new FsError(error.message, CODES[error.code] ?? 'FS_IO_ERROR') : error
  }
}

const targetOf = file => ({ targetKey: file, displayPath: file })

function stat({ targetKey }) {
  const found = fs.statSync(targetKey, { throwIfNoEntry: false })
  if (!found) return undefined
  const version = `${found.size}:${found.mtimeMs}`
  return found.isDirectory() ? { type: 'directory', version } : { type: 'file', size: found.size, version }
}

function readBytes({ targetKey }, _signal, maxBytes = Infinity) {
  const bytes = fs.readFileSync(targetKey)
  if (bytes.length > maxBytes) throw new FsError(`${targetKey} has over ${maxBytes} bytes`, 'FS_TOO_LARGE')
  return bytes
}

function readText(target) {
  const bytes = readBytes(target)
  if (!native.isUTF8(bytes) || bytes.subarray(0, 8192).includes(0)) throw new FsError(`${target.targetKey} is not text`, 'FS_NOT_TEXT')
  return bytes.toString()
}

// sizeOf leaves out the size of what the plugin may see the name of and no more.
function sizeOf(target) {
  try {
    return stat(target)?.size
  } catch {
    return undefined
  }
}

const listDir = ({ targetKey }) => fs.readdirSync(targetKey, { withFileTypes: true }).map(entry => {
  const target = targetOf(path.join(targetKey, entry.name))
  return { name: entry.name, target, ...(entry.isDirectory() ? { type: 'directory' } : { type: 'file', size: sizeOf(target) }) }
})

function writeText(target, after, condition) {
  const found = stat(target)
  if (condition?.kind === 'createIfAbsent' && found) throw new FsError(`${target.targetKey} exists already`, 'FS_NOT_OBSERVED')
  if (condition?.kind === 'replaceIfVersion' && condition.version !== found?.version) {
    throw new FsError(`${target.targetKey} has changed since it was read`, 'FS_STALE_VERSION')
  }
  const before = found ? readText(target) : null
  fs.writeFileSync(target.targetKey, after)
  return { operation: before === null ? 'create' : 'update', version: stat(target)?.version, before, after }
}

module.exports = {
  resolve: async (file, { cwd = process.cwd() } = {}) => targetOf(path.resolve(cwd, file)),
  processPath: target => target.targetKey,
  contains: (parent, child) => `${child.targetKey}/`.startsWith(parent.targetKey.replace(/\/?$/, '/')),
  stat: coded(stat), readBytes: coded(readBytes), readText: coded(readText), listDir: coded(listDir), writeText: coded(writeText),
}
