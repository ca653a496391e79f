use toolfare_reports::format::*;

#[test]
fn numbers_are_short_and_never_round_to_nothing() {
    assert_eq!(
        [0.0, 0.004, 2.5, 10.0, 99.96, 1_234_567.0, -1500.0].map(number),
        ["0", "0.004", "2.5", "10", "100", "1,234,567", "-1,500"]
    );
    assert_eq!(
        [0.0, 0.000_021_44, 0.159, 12.5, -2500.0].map(money),
        ["$0.00", "$0.0000214", "$0.1590", "$12.50", "-$2,500"]
    );
    assert_eq!([0.0, 0.25, 46.62].map(seconds), ["0.0 s", "250 ms", "46.6 s"]);
    assert_eq!(
        [0.0, 0.0001, 0.042, 0.884, 0.996, 0.9999, 1.0].map(percent),
        ["0%", "<0.1%", "4.2%", "88%", "99.6%", ">99.9%", "100%"]
    );
    assert_eq!([change(200.0, 210.0), change(200.0, 50.0), change(0.0, 1.0)], ["+5%", "-75%", "from 0"]);
}

#[test]
fn text_cannot_steer_a_terminal_or_a_ci_log() {
    assert_eq!(safe("\u{1b}[2Ja\nb\u{202e}\u{9b}"), r"\u{1b}[2Ja b\u{202e}\u{9b}");
    assert_eq!(safe(" ::error::x ##[group]"), r" \::error::x ##\[group]");
    assert_eq!(safe("std::fs 東京 é"), "std::fs 東京 é");
}

#[test]
fn shortening_counts_columns() {
    assert_eq!(
        [shorten("abcde", 5), shorten("abcdef", 5), shorten("東京都庁", 6)],
        ["abcde", "abcd…", "東京…"]
    );
}
