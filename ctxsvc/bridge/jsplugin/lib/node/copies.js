// The copies of node:fs. Each has the permissions of its original.
const fs = require('node/fs')
const path = require('node/path')
const { missing } = require('errors')
const { below, failure, nameOf, peek, withModeIfAny } = require('node/places')

const permissionsOf = ({ mode }) => mode & 0o777

function copyFile(from, to, flags) {
  const bytes = fs.readFileSync(from)
  if (flags & fs.constants.COPYFILE_EXCL && peek('lstat', to)) throw failure('EEXIST', 'copyfile', to)
  if (peek('stat', to)?.dir) throw failure('EISDIR', 'copyfile', to)
  withModeIfAny(permissionsOf(fs.statSync(from)), mode => {
    setMode(to, mode) // A secret must not lie in a readable file, even for a moment.
    fs.writeFileSync(to, bytes, { mode })
    setMode(to, mode) // The umask has no say in a copy.
  })
}

function setMode(file, mode) {
  const found = peek('stat', file)
  if (mode !== undefined && found?.mode && permissionsOf(found) !== mode) fs.chmodSync(file, mode)
}

// replace is a copy that takes the place of a link, and leaves what that leads to alone.
function replace(from, to, flags) {
  if (peek('lstat', to)?.link) {
    fs.readFileSync(from) // The link stays if there is nothing to take its place.
    fs.unlinkSync(to)
  }
  copyFile(from, to, flags)
}

function cp(from, to, options = {}) {
  const { dereference, errorOnExist, filter, force = true, recursive } = options
  const wanted = filter ? filter(nameOf(from), nameOf(to)) : true
  if (wanted?.then) throw missing('asynchronous filter in fs.cp')
  if (!wanted) return
  const found = dereference ? fs.statSync(from) : fs.lstatSync(from)
  if (found.isSymbolicLink()) throw failure('ENOTSUP', 'cp', from, 'a plugin cannot make a link, so pass dereference: true')
  if (found.isDirectory() && !recursive) throw failure('EISDIR', 'cp', from)
  if (found.isDirectory()) copyDirectory(from, to, permissionsOf(found), options)
  else if (force || !peek('lstat', to)) replace(from, to, options.mode)
  else if (errorOnExist) throw failure('EEXIST', 'cp', to)
}

function copyDirectory(from, to, permissions, options) {
  const isNew = !peek('stat', to)
  fs.mkdirSync(to, { recursive: true })
  if (below(fs.realpathSync(to), fs.realpathSync(from)) !== undefined) {
    if (isNew) fs.rmdirSync(to)
    throw failure('EINVAL', 'cp', to, 'a directory cannot be copied into itself')
  }
  const setModeIfNew = wanted => isNew && withModeIfAny(wanted, mode => setMode(to, mode))
  setModeIfNew(permissions | 0o700) // It must take its files, even if the original is read-only.
  for (const name of fs.readdirSync(from)) cp(path.join(nameOf(from), name), path.join(nameOf(to), name), options)
  setModeIfNew(permissions)
}

// moveByCopy serves where the host cannot rename, as in the private directory.
function moveByCopy(from, to) {
  if (nameOf(from) === nameOf(to)) return
  if (!fs.lstatSync(from).isFile()) throw failure('EXDEV', 'rename', from, 'only a file can be moved here')
  if (peek('lstat', to)?.path === fs.realpathSync(from)) return // Removing one name would remove the only copy.
  replace(from, to)
  fs.unlinkSync(from)
}

module.exports = { copyFile, cp, moveByCopy }
