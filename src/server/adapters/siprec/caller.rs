//! Finds the caller's stream. The metadata says who sends what, but not who the customer is, so a rule says that.

use wildmatch::WildMatch;

use super::metadata::{Metadata, Participant};

pub struct CallerRule {
    pub agents: Vec<WildMatch>,
    pub label: Option<String>,
}

impl CallerRule {
    fn is_agent(&self, participant: &Participant) -> bool {
        participant.addresses.iter().any(|address| self.agents.iter().any(|pattern| pattern.matches(address)))
    }

    /// The caller's participant id, if the metadata has one.
    fn identify<'a>(&self, metadata: &'a Metadata) -> Result<Option<&'a str>, Ambiguity> {
        let labelled = self.label.as_ref().and_then(|label| metadata.senders(label).first().copied());
        if self.agents.is_empty() {
            return Ok(labelled);
        }
        let (agents, others): (Vec<_>, Vec<_>) = metadata.present().partition(|(_, each)| self.is_agent(each));
        // Otherwise an agent whom the patterns miss could pass for the caller.
        if agents.is_empty() || others.iter().any(|(_, each)| each.addresses.is_empty()) {
            return Err(Ambiguity::NoAgent);
        }
        let others: Vec<_> = others.into_iter().map(|(id, _)| id).collect();
        match (&others[..], labelled) {
            ([], _) => Err(Ambiguity::Nobody),
            (_, Some(labelled)) if others.contains(&labelled) => Ok(Some(labelled)),
            (_, Some(_)) => Err(Ambiguity::AgentsLabel),
            ([caller], None) => Ok(Some(caller)),
            _ => Err(Ambiguity::SeveralCallers),
        }
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Ambiguity {
    #[error("the metadata must give each participant's address, and one must match --siprec-agents")]
    NoAgent,
    #[error("the metadata has no participant outside --siprec-agents")]
    Nobody,
    #[error("the metadata has several participants outside --siprec-agents")]
    SeveralCallers,
    #[error("the stream with --siprec-caller-label is sent by one of --siprec-agents")]
    AgentsLabel,
    #[error("the metadata does not say who sends each stream: give --siprec-caller-label")]
    NoSenders,
    #[error("no audio stream has the label that --siprec-caller-label gives")]
    NoSuchLabel,
    #[error("the caller sends several audio streams")]
    SeveralStreams,
    #[error("the caller's stream may carry other voices too: record each party separately")]
    Mixed,
    #[error("the offer lacks the stream that the metadata gives the caller")]
    NotOffered,
    #[error("two senders are sending speech to the caller's port")]
    TwoSenders,
    #[error("the caller may have left the recorded call")]
    Left,
    #[error("the caller moved to another stream without a new offer")]
    Moved,
}

/// Once the caller is known they are followed, whoever else joins or takes over their stream.
#[derive(Default)]
pub struct Caller {
    pub metadata: Metadata,
    id: Option<String>,
    /// The id and addresses of each participant who may be the caller. Where the metadata does not say, that is all of them.
    candidates: Vec<(String, Vec<String>)>,
}

impl Caller {
    fn follow(&mut self, rule: &CallerRule) -> Result<(), Ambiguity> {
        let remains = |(id, addresses): &(String, Vec<String>)| {
            let is_same = |now: &Participant| addresses.iter().all(|address| now.addresses.contains(address));
            self.metadata.present().any(|(present, now)| present == id && is_same(now) && !rule.is_agent(now))
        };
        if !self.candidates.iter().all(remains) {
            return Err(Ambiguity::Left);
        }
        if self.id.is_none() {
            self.id = rule.identify(&self.metadata)?.map(Into::into);
            let candidates =
                self.metadata.present().filter(|(id, _)| self.id.as_ref().is_none_or(|caller| caller == id));
            self.candidates = candidates.map(|(id, each)| (id.into(), each.addresses.clone())).collect();
        }
        Ok(())
    }

    /// The label of the caller's stream, which is absent while they are on hold. `offered` has each audio stream's label,
    /// and whether it is being sent.
    pub fn stream<'a>(&mut self, rule: &CallerRule, offered: &[(&'a str, bool)]) -> Result<Option<&'a str>, Ambiguity> {
        self.follow(rule)?;
        let metadata = &self.metadata;
        let is_callers = |label: &str| match (&self.id, metadata.names_senders) {
            (Some(id), true) => metadata.senders(label).contains(&id.as_str()),
            _ => rule.label.as_deref() == Some(label),
        };
        let is_known = self.id.is_some() && metadata.names_senders;
        let sends = metadata.present().any(|(id, each)| Some(id) == self.id.as_deref() && !each.sends.is_empty());
        let is_offered = offered.iter().any(|(label, _)| is_callers(label));
        let sent: Vec<_> = offered.iter().filter(|(label, is_sent)| *is_sent && is_callers(label)).collect();
        match sent[..] {
            [] if sends && !is_offered => Err(Ambiguity::NotOffered),
            [] if is_known || is_offered || offered.iter().all(|(_, is_sent)| !is_sent) => Ok(None),
            [] if rule.label.is_some() => Err(Ambiguity::NoSuchLabel),
            [] => Err(Ambiguity::NoSenders),
            // A lone stream of which nothing is known is most likely the whole conversation.
            [(label, _)] if metadata.is_mixed(label) || (!is_known && offered.len() == 1) => Err(Ambiguity::Mixed),
            [(label, _)] => Ok(Some(label)),
            _ => Err(Ambiguity::SeveralStreams),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::metadata::tests::document;
    use super::*;

    fn rule(agents: Option<&str>, label: Option<&str>) -> CallerRule {
        CallerRule { agents: agents.into_iter().map(WildMatch::new).collect(), label: label.map(Into::into) }
    }

    fn choose(
        caller: &mut Caller,
        rule: &CallerRule,
        parties: &[(&str, &[&str])],
    ) -> Result<Option<&'static str>, Ambiguity> {
        caller.metadata.update(&document("complete", parties, false)).unwrap();
        caller.stream(rule, &[("1", true), ("2", true)])
    }

    #[test]
    fn each_doubt_is_named() {
        let (by_address, by_both) = (rule(Some("*@pbx"), None), rule(Some("*@pbx"), Some("1")));
        let first = |rule, parties: &[(&str, &[&str])]| choose(&mut Caller::default(), rule, parties);
        assert_eq!(first(&by_address, &[("7@pbx", &["1"]), ("555@net", &["2"])]), Ok(Some("2")));
        assert_eq!(first(&by_both, &[("7@pbx", &["1"]), ("555@net", &["2"])]), Err(Ambiguity::AgentsLabel));
        assert_eq!(first(&by_address, &[("7@pbx", &["1"]), ("8@pbx", &["2"])]), Err(Ambiguity::Nobody));
        assert_eq!(
            first(&by_address, &[("5@net", &["1"]), ("6@net", &["2"]), ("7@pbx", &[])]),
            Err(Ambiguity::SeveralCallers)
        );
        assert_eq!(first(&by_address, &[("7@pbx", &["1"]), ("555@net", &["1"])]), Err(Ambiguity::Mixed));
        assert_eq!(first(&by_address, &[("7@pbx", &[]), ("555@net", &[])]), Err(Ambiguity::NoSenders));
        assert_eq!(first(&by_both, &[("7@pbx", &[]), ("555@net", &[])]), Ok(Some("1")));
        assert_eq!(Caller::default().stream(&rule(None, Some("1")), &[("1", true)]), Err(Ambiguity::Mixed));
        assert_eq!(first(&by_address, &[("7@elsewhere", &["1"])]), Err(Ambiguity::NoAgent));
        assert_eq!(first(&by_address, &[("7@pbx", &["8"]), ("555@net", &["9"])]), Err(Ambiguity::NotOffered));

        let (by_label, mut caller) = (rule(None, Some("1")), Caller::default());
        assert_eq!(choose(&mut caller, &by_label, &[("7@pbx", &[]), ("555@net", &[])]), Ok(Some("1")));
        assert_eq!(choose(&mut caller, &by_label, &[("7@pbx", &[]), ("8@pbx", &[])]), Err(Ambiguity::Left));
    }

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn no_transfer_leads_to_a_stream_that_another_party_sends(
            is_by_label: bool,
            updates in prop::collection::vec(prop::array::uniform3(prop::option::of(prop::sample::subsequence(vec!["1", "2"], 0..=2))), 1..5),
        ) {
            let rule = if is_by_label { rule(None, Some("1")) } else { rule(Some("*@pbx"), None) };
            let mut caller = Caller::default();
            prop_assert_eq!(choose(&mut caller, &rule, &[("555@net", &["1"]), ("7@pbx", &["2"])]), Ok(Some("1")));
            for sends in &updates {
                let parties = ["555@net", "7@pbx", "666@net"].into_iter().zip(sends);
                let parties: Vec<_> = parties.filter_map(|(address, sends)| Some((address, sends.as_deref()?))).collect();
                if let Ok(Some(label)) = choose(&mut caller, &rule, &parties) {
                    let senders = parties.iter().filter(|(_, labels)| labels.contains(&label)).map(|(address, _)| *address);
                    prop_assert_eq!(senders.collect::<Vec<_>>(), ["555@net"]);
                }
            }
        }
    }
}
