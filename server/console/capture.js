// An audio worklet that hands the microphone's samples to the page, 1024 at a time.

registerProcessor(
  "capture",
  class extends AudioWorkletProcessor {
    #samples = [];

    process([[channel]]) {
      if (channel) this.#samples.push(...channel);
      if (this.#samples.length >= 1024) this.port.postMessage(Float32Array.from(this.#samples.splice(0)));
      return true;
    }
  },
);
