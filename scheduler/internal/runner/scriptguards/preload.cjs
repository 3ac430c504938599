// Keeps files that an agent left in the workdir from standing in for installed
// packages. Code from -e, -p or standard input requires from the current folder
// first. Here it finds a package outside the workdir first, if there is one.
"use strict";

const Module = require("module");
const path = require("path");

const workdir = process.env.NIGHTJAR_GUARDED_DIR;
// Node's types leave out this hook, which it keeps for programs like this one.
const loader = /** @type {typeof Module & {_resolveFilename: typeof resolveOutsideFirst}} */ (Module);
const resolveFilename = loader._resolveFilename;

/**
 * @param {Module | undefined} parent the module that calls require
 * @returns {boolean}
 */
function isInlineCodeInWorkdir(parent) {
  if (!parent) {
    return false;
  }
  const isInline = parent.id === "[eval]" || parent.id === "[stdin]";
  return isInline && String(parent.filename).startsWith(workdir + path.sep);
}

/**
 * @param {string} request
 * @param {Module | undefined} parent
 * @param {...unknown} rest
 * @returns {string} the file to load
 */
function resolveOutsideFirst(request, parent, ...rest) {
  if (!request.startsWith(".") && isInlineCodeInWorkdir(parent)) {
    try {
      // As for a file that lies beside the workdir.
      return Module.createRequire(workdir + ".js").resolve(request);
    } catch (_notInstalled) {
      // The operator may have installed it in the workdir.
    }
  }
  return resolveFilename.call(Module, request, parent, ...rest);
}

if (workdir) {
  loader._resolveFilename = resolveOutsideFirst;
}
