//! `kubetrial completions`: a script that completes commands and flags in a shell.

use clap_complete::Shell;

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(kubetrial completions bash)
  kubetrial completions zsh > \"${fpath[1]}/_kubetrial\"
  kubetrial completions fish > ~/.config/fish/completions/kubetrial.fish")]
pub(super) struct Args {
    shell: Shell,
}

/// The generator panics when a write fails, so it writes to memory.
pub(super) fn script(args: &Args, mut command: clap::Command) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "kubetrial", &mut script);
    script
}
