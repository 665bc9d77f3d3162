//! Why a run went wrong, in plain words, and what to do about it.

use maud::{Markup, html};

use super::parts::{count, prose};
use crate::base::url::escaped;
use crate::cause::Reason;
use crate::format::CauseRows;
use crate::health::reason_words;
use crate::web::facts::RunFacts;

const MAX_CODES: usize = 20;
/// How many wordings of one code are listed.
const MAX_WORDINGS: usize = 5;

/// One entry for each code, the most common first. `link` is the address of the run's page.
pub fn causes(facts: &RunFacts, link: &str) -> Markup {
    let mut codes: Vec<(&str, u64, Vec<&CauseRows>)> = Vec::new();
    for cause in &facts.causes {
        match codes.iter_mut().find(|(code, ..)| *code == cause.cause.code) {
            Some((_, rows, wordings)) => {
                *rows += cause.rows;
                wordings.push(cause);
            }
            None => codes.push((&cause.cause.code, cause.rows, vec![cause])),
        }
    }
    codes.sort_by_key(|(_, rows, _)| std::cmp::Reverse(*rows));
    html! { ul.card.causes {
        @for (code, rows, wordings) in codes.iter().take(MAX_CODES) {
            li {
                a.rows href={ (link) "?code=" (escaped(code)) "#rows" } { (count(*rows, "row")) }
                div { (explanation(facts, code)) (listed(wordings)) }
            }
        }
        @if codes.len() > MAX_CODES {
            li { span {} p.faint { "And " (count((codes.len() - MAX_CODES) as u64, "rarer code")) "." } }
        }
        @if codes.is_empty() { li {
            span.rows { (count(facts.summary.failed, "row")) }
            div { @match &facts.summary.top_code {
                Some(code) => { (explanation(facts, code)) p.faint { "Only this run's most common code is still known." } },
                None => p { "No file of this run says why." },
            } }
        } }
    } }
}

fn explanation(facts: &RunFacts, code: &str) -> Markup {
    let words = facts.view.source.messages().explain(code);
    html! {
        h3 { (prose(words.meaning)) }
        p { (prose(words.remedy)) }
        p.code { (code) }
    }
}

/// The fields and fixed wordings. Any other message may quote a row, so it is only counted.
fn listed(wordings: &[&CauseRows]) -> Markup {
    let says_something = |rows: &&CauseRows| rows.cause.template.is_some() || !rows.cause.fields.is_empty();
    let told: Vec<_> = wordings.iter().copied().filter(says_something).collect();
    html! {
        @for CauseRows { cause, rows, .. } in told.iter().take(MAX_WORDINGS) {
            p.faint {
                @for field in &cause.fields { code { (field.trim()) } " " }
                @if let Some(template) = &cause.template { q { (blanked(template)) } }
                @if wordings.len() > 1 { " (" (count(*rows, "row")) ")" }
            }
        }
        @if told.len() > MAX_WORDINGS { p.faint { "And " (told.len() - MAX_WORDINGS) " more." } }
    }
}

/// A template with `…` where the message had a field or a value.
fn blanked(template: &str) -> String {
    template.split(['{', '}']).step_by(2).collect::<Vec<_>>().join("…")
}

pub fn breakdown(reason: Reason) -> Markup {
    let (meaning, remedy) = reason_words(reason);
    html! { div.card.padded { h3 { (prose(meaning)) } p { (prose(remedy)) } } }
}
