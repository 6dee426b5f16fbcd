// Plays audio clips, and copies them to the capture worklet as the echo canceller's playback signal.

export class Loudspeaker {
  /** The input of `captureNode` with the index `inputIndex` receives everything that is played. */
  constructor(context, captureNode, inputIndex) {
    this.context = context;
    this.output = new GainNode(context);
    this.output.connect(context.destination);
    this.output.connect(captureNode, 0, inputIndex);
  }

  async loadClip(url) {
    return this.context.decodeAudioData(await (await fetch(url)).arrayBuffer());
  }

  /** Starts a clip from `loadClip`, in place of any that is playing. */
  play(buffer) {
    this.stop();
    this.source = new AudioBufferSourceNode(this.context, { buffer });
    this.source.connect(this.output);
    this.source.start();
  }

  stop() {
    this.source?.stop();
  }
}
