//! Reaching servers: transports, protocol eras, lifecycle and sign-in.
