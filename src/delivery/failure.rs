//! Why a connection to the broker failed, in words that say what to do.

use std::error::Error;
use std::io;

use rumqttc::{self as v3, TlsError, v5};
use rustls::AlertDescription;

const LOGIN: &str =
    "it refuses the login; check the user name and password, or the client certificate";
const SILENT: &str = "it does not answer; check the network, and the host and port in its address";
const NO_MQTT: &str = "its answer is not MQTT";
const CLOSED: &str = "it closed the connection";

pub(super) struct Failure {
    /// Of the broker, as "it".
    pub(super) text: String,
    /// A broker that knows only 3.1.1 fails in this way on a version 5 greeting.
    pub(super) greeting_rejected: bool,
}

impl Failure {
    pub(super) fn plain(text: impl ToString) -> Self {
        Self {
            text: text.to_string(),
            greeting_rejected: false,
        }
    }

    pub(super) fn silent() -> Self {
        Self::plain(SILENT)
    }

    fn rejected(text: impl ToString) -> Self {
        Self {
            greeting_rejected: true,
            ..Self::plain(text)
        }
    }

    fn from_websocket(error: &dyn Error) -> Self {
        match error.source().and_then(|cause| cause.downcast_ref()) {
            Some(cause) => Self::from_io(cause),
            None => Self::rejected(format!("it opens no WebSocket ({error})")),
        }
    }

    fn from_io(error: &io::Error) -> Self {
        use io::ErrorKind::{
            BrokenPipe, ConnectionAborted, ConnectionRefused, ConnectionReset, UnexpectedEof,
        };
        if let Some(tls) = error
            .get_ref()
            .and_then(|inner| inner.downcast_ref::<rustls::Error>())
        {
            return match tls {
                rustls::Error::InvalidCertificate(_) => Self::plain(format!(
                    "its certificate is not trusted ({tls}); in the config, set mqtt.ca-file to the CA \
                     that signed it. It must have the broker's host as a subject alternative name"
                )),
                rustls::Error::AlertReceived(AlertDescription::NoApplicationProtocol) => {
                    Self::plain("it speaks none of the protocols in mqtt.alpn; see its manual")
                }
                rustls::Error::AlertReceived(_) => Self::plain(format!(
                    "{tls}; it may want a client certificate that it trusts in mqtt.cert-file and mqtt.key-file"
                )),
                _ => Self::rejected(format!("TLS fails: {tls}")),
            };
        }
        match error.kind() {
            ConnectionRefused => {
                Self::plain("nothing listens there; start the broker, or correct its address")
            }
            BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof => {
                Self::rejected(CLOSED)
            }
            _ => Self::plain(format!(
                "{error}; check the network, and the host and port in its address"
            )),
        }
    }
}

pub(super) fn explain5(error: &v5::ConnectionError) -> Failure {
    use v5::ConnectionError::{ConnectionRefused, Io, MqttState, Timeout, Tls};
    use v5::StateError;
    use v5::mqttbytes::Error as Wire;
    use v5::mqttbytes::v5::ConnectReturnCode as Code;
    match error {
        Io(error)
        | Tls(TlsError::Io(error))
        | MqttState(StateError::Io(error) | StateError::Deserialization(Wire::Io(error))) => {
            Failure::from_io(error)
        }
        Timeout(_) | MqttState(StateError::AwaitPingResp) => Failure::silent(),
        ConnectionRefused(Code::BadUserNamePassword | Code::NotAuthorized) => Failure::plain(LOGIN),
        ConnectionRefused(Code::UnsupportedProtocolVersion | Code::RefusedProtocolVersion) => {
            Failure::rejected("it does not speak MQTT 5")
        }
        MqttState(StateError::ConnectionAborted) => Failure::rejected(CLOSED),
        MqttState(StateError::Deserialization(Wire::OutgoingPacketTooLarge { pkt_size, max })) => {
            Failure::plain(format!(
                "it takes packets of up to {max} bytes, and one has {pkt_size}; raise its limit"
            ))
        }
        MqttState(StateError::Deserialization(_)) => Failure::rejected("its answer is not MQTT 5"),
        v5::ConnectionError::NotConnAck(_) => Failure::rejected(NO_MQTT),
        v5::ConnectionError::Websocket(error) => Failure::from_websocket(error),
        v5::ConnectionError::ResponseValidation(error) => Failure::from_websocket(error),
        other => Failure::plain(other),
    }
}

pub(super) fn explain3(error: &v3::ConnectionError) -> Failure {
    use v3::ConnectionError::{
        ConnectionRefused, FlushTimeout, Io, MqttState, NetworkTimeout, Tls,
    };
    use v3::mqttbytes::Error as Wire;
    use v3::{ConnectReturnCode as Code, StateError};
    match error {
        Io(error)
        | Tls(TlsError::Io(error))
        | MqttState(StateError::Io(error) | StateError::Deserialization(Wire::Io(error))) => {
            Failure::from_io(error)
        }
        NetworkTimeout | FlushTimeout | MqttState(StateError::AwaitPingResp) => Failure::silent(),
        ConnectionRefused(Code::BadUserNamePassword | Code::NotAuthorized) => Failure::plain(LOGIN),
        MqttState(StateError::ConnectionAborted) => Failure::rejected(CLOSED),
        MqttState(StateError::Deserialization(_)) | v3::ConnectionError::NotConnAck(_) => {
            Failure::rejected(NO_MQTT)
        }
        v3::ConnectionError::Websocket(error) => Failure::from_websocket(error),
        v3::ConnectionError::ResponseValidation(error) => Failure::from_websocket(error),
        other => Failure::plain(other),
    }
}
