use support::{assert_says, kubetrial};

#[test]
fn every_shell_learns_the_commands_and_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = kubetrial(["completions", shell]).exits(0).stdout;
        assert_says(&script, "deschedule");
        assert_says(&script, "ignore-budgets");
    }
}
