// Four worker threads add to one shared counter.
const { Worker, isMainThread, workerData } = require('worker_threads');

if (isMainThread) {
  const total = new Int32Array(new SharedArrayBuffer(4));
  for (let worker = 0; worker < 4; ++worker) new Worker(__filename, { workerData: total });
  process.on('exit', () => console.log(total[0]));
} else {
  for (let step = 0; step < 100000; ++step) Atomics.add(workerData, 0, 1);
}
