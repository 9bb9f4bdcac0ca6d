// Prints the codes of the errors that Khronos's validator finds in a file, as a JSON list.
const fs = require("fs");
const path = require("path");
const validator = require("gltf-validator");

const file = process.argv[2];
const bytes = (name) => new Uint8Array(fs.readFileSync(name));
const beside = async (uri) => bytes(path.resolve(path.dirname(file), decodeURIComponent(uri)));

validator.validateBytes(bytes(file), { maxIssues: 0, externalResourceFunction: beside }).then((report) => {
  console.log(JSON.stringify(report.issues.messages.filter((issue) => issue.severity === 0).map((issue) => issue.code)));
});
