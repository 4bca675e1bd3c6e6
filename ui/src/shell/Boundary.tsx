import { Component, type ReactNode } from "react";
import { Failure } from "../kit/states";

/** Catches a page that fails to draw, as one may after the server was upgraded. Reloading cures that. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  render() {
    return this.state.error ? (
      <Failure error={this.state.error} retry={() => location.reload()} />
    ) : (
      this.props.children
    );
  }
}
