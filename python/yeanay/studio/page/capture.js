// An audio worklet that posts its inputs to the main thread in chunks of 50 ms. The first input is
// the microphone, and the second, if any, is the playback. Their samples are interleaved.

registerProcessor(
  "capture",
  class extends AudioWorkletProcessor {
    sampleCount = 0;

    constructor({ numberOfInputs }) {
      super();
      this.chunk = new Float32Array(numberOfInputs * Math.round(sampleRate / 20));
    }

    process(inputs) {
      const frameCount = inputs[0][0]?.length ?? 0;
      for (let frame = 0; frame < frameCount; frame++) {
        // An input has no channels while nothing plays into it.
        for (const channels of inputs) this.chunk[this.sampleCount++] = channels[0]?.[frame] ?? 0;
        if (this.sampleCount === this.chunk.length) {
          this.port.postMessage(this.chunk);
          this.sampleCount = 0;
        }
      }
      return true;
    }
  },
);
