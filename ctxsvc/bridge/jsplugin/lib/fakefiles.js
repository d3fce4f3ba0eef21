// The files of dsh:test, which are an object of texts by path.
const { dirname, resolve } = require('node/path')
const { bytesOf, concat } = require('text')
const { WORKSPACE } = require('node/system')

// fakeFiles serves one family of methods. Some are made of others, which they reach by call so that a test's own fakes count.
function fakeFiles(family, files, call) {
  const dirs = new Set(['', '.']) // Those that hold a file need not be here.
  const modes = new Map()
  const absent = path => { throw Object.assign(new Error(`${path} does not exist`), { code: 'FS_NOT_FOUND' }) }
  const isFile = path => Object.hasOwn(files, path)
  const within = (dir, paths) => [...paths].filter(path => dir === '' || dir === '.' || path === dir || path.startsWith(`${dir}/`))
  const exists = path => dirs.has(path) || within(path, [...Object.keys(files), ...dirs]).length > 0

  function list(dir) {
    if (!exists(dir)) absent(dir)
    const prefix = dir === '' || dir === '.' ? '' : `${dir}/`
    const names = within(dir, [...Object.keys(files), ...dirs]).map(path => path.slice(prefix.length).split('/')[0])
    return [...new Set(names)].filter(name => name && name !== '.').sort().map(name => ({ name, dir: !isFile(prefix + name) }))
  }

  function stat(path) {
    if (!exists(path)) absent(path)
    const mode = isFile(path) ? 0o100000 | (modes.get(path) ?? 0o644) : 0o40000 | (modes.get(path) ?? 0o755)
    return { path: resolve(WORKSPACE, path), dir: !isFile(path), size: isFile(path) ? bytesOf(files[path]).length : 0, mode }
  }

  function write({ path, data, mode }) {
    if (mode && !isFile(path)) modes.set(path, mode & ~0o022)
    files[path] = native.decode(bytesOf(data, 'base64'), 'utf8')
  }

  const bytesAt = path => bytesOf(call(`${family}.read`, path) ?? '', 'base64')
  const rewrite = (path, pieces, mode) => call(`${family}.write`, { path, data: native.decode(concat(pieces), 'base64'), mode })

  function append({ path, data, mode }) {
    const pieces = [bytesOf(data, 'base64')]
    try {
      pieces.unshift(bytesAt(path))
    } catch (error) {
      if (error.code !== 'FS_NOT_FOUND') throw error
    }
    rewrite(path, pieces, mode)
  }

  function writeAt({ path, offset, data }) {
    const [old, piece] = [bytesAt(path), bytesOf(data, 'base64')]
    const gap = new Uint8Array(Math.max(offset - old.length, 0))
    rewrite(path, [old.subarray(0, offset), gap, piece, old.subarray(offset + piece.length)])
  }

  function mkdir({ path, mode }) {
    if (exists(path)) throw new Error(`${path} exists (EEXIST)`)
    let made = 0
    for (let dir = path; dir !== '/' && !exists(dir); dir = dirname(dir)) made++
    dirs.add(path)
    modes.set(path, mode & ~0o022)
    return made
  }

  function remove(path) {
    if (!exists(path)) absent(path)
    for (const file of within(path, Object.keys(files))) delete files[file]
    for (const dir of within(path, dirs)) dirs.delete(dir)
    for (const name of within(path, modes.keys())) modes.delete(name)
    dirs.add(dirname(path))
  }

  function rename({ from, to }) {
    if (from === to && exists(from)) return
    const renamed = path => to + path.slice(from.length)
    for (const file of within(from, Object.keys(files))) files[renamed(file)] = files[file]
    for (const dir of within(from, dirs)) dirs.add(renamed(dir))
    for (const name of within(from, modes.keys())) modes.set(renamed(name), modes.get(name))
    remove(from)
  }

  const methods = {
    append, list, mkdir, remove, rename, stat, write, writeAt,
    read: path => native.decode(bytesOf(files[path] ?? absent(path)), 'base64'),
    lstat: path => call(`${family}.stat`, path),
    chmod: ({ path, mode }) => void (exists(path) ? modes.set(path, mode) : absent(path)),
  }
  return Object.fromEntries(Object.entries(methods).map(([name, method]) => [`${family}.${name}`, method]))
}

module.exports = { fakeFiles }
