//! Says why a call was not decided, and what to do next.

use crate::server::api::Reason;

const NETWORK: &str = "If the active bundle has no network, add one: voicegate bundles add-network campplus";

pub fn advice(reason: Reason) -> Option<String> {
    Some(match reason {
        Reason::Uncertain => format!(
            "The voice is neither close enough to accept nor far enough to reject. Give more speech, in the call or in \
             the enrolment.\n{NETWORK}"
        ),
        Reason::DifferentLine => format!(
            "The voice did not match, but the line or room differs from the enrolment's, or the sample rate is wrong. \
             Give more speech, or enrol from this line.\n{NETWORK}"
        ),
        Reason::NotEnoughSpeech => {
            "The audio ended before there was enough speech. Give more, and check that this is the caller's channel."
                .into()
        }
        Reason::PoorAudio => {
            "The speech is badly clipped, buried in noise, or at the wrong sample rate. Check the recording.".into()
        }
        Reason::Agent => {
            "The voice may be a known agent's or a prompt. Send the caller's channel alone, or pause around them."
                .into()
        }
        Reason::Locked => "The speaker is locked, by hand or after too many failed attempts. Once you know who is \
                           calling: voicegate speakers unlock SPEAKER"
            .into(),
        Reason::NotEnrolled | Reason::Expired => {
            "This id has no voiceprint. To make one: voicegate enroll SPEAKER FILE".into()
        }
        _ => return None,
    })
}
