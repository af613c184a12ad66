//! Which addresses `sys_fetch` may connect to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

pub(super) struct Policy<'a> {
    pub allow_local: bool,
    /// Where this process listens.
    pub listening: &'a [SocketAddr],
    /// Whether an address belongs to this machine.
    pub is_own: fn(IpAddr) -> bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(super) enum Refusal {
    #[error("it is a loopback or private address; to allow those, set security.allow_local_fetch")]
    Local,
    #[error("it is a link-local, multicast or reserved address")]
    Never,
    #[error("it is this daemon")]
    Daemon,
}

impl Policy<'_> {
    pub fn check(&self, target: SocketAddr) -> Result<(), Refusal> {
        let ip = unwrapped(target.ip());
        let reaches = |listening: &SocketAddr| {
            listening.port() == target.port()
                && (unwrapped(listening.ip()) == ip
                    || ip.is_loopback()
                    || ip.is_unspecified()
                    || listening.ip().is_unspecified() && (self.is_own)(ip))
        };
        let refusal = match ip {
            _ if self.listening.iter().any(reaches) => Some(Refusal::Daemon),
            IpAddr::V4(ip) => judge_v4(ip),
            IpAddr::V6(ip) => judge_v6(ip),
        };
        let is_allowed = |refusal: &Refusal| *refusal == Refusal::Local && self.allow_local;
        refusal.filter(|refusal| !is_allowed(refusal)).map_or(Ok(()), Err)
    }
}

/// The IPv4 address inside one that is mapped, compatible, NAT64 or 6to4.
fn unwrapped(ip: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = ip else { return ip };
    match v6.segments() {
        _ if v6.is_loopback() || v6.is_unspecified() => ip,
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into(),
        _ => ip,
    }
}

fn judge_v4(ip: Ipv4Addr) -> Option<Refusal> {
    match ip.octets() {
        [169, 254, ..] | [224..=255, ..] => Some(Refusal::Never),
        // After "this network" and loopback: carrier-grade NAT, protocol assignments, benchmarking.
        [0 | 127, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] => {
            Some(Refusal::Local)
        }
        _ => ip.is_private().then_some(Refusal::Local),
    }
}

fn judge_v6(ip: Ipv6Addr) -> Option<Refusal> {
    let is_global_unicast = ip.segments()[0] >> 13 == 1;
    if ip.is_unicast_link_local() || ip.is_multicast() {
        Some(Refusal::Never)
    } else {
        (!is_global_unicast).then_some(Refusal::Local)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(address: &str, allow_local: bool, listening: &[SocketAddr]) -> Result<(), Refusal> {
        let is_own = |ip: IpAddr| ip == IpAddr::from([203, 0, 113, 9]);
        let target = SocketAddr::new(address.parse().unwrap(), 7385);
        Policy { allow_local, listening, is_own }.check(target)
    }

    #[test]
    fn each_kind_of_address_gets_its_answer() {
        let public = "203.0.113.7 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:203.0.113.7";
        let local = "127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 \
            100.64.0.1 198.18.0.1 ::1 :: fd00::1 fec0::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 \
            ::127.0.0.1 64:ff9b::10.0.0.1 2002:c0a8:101::1";
        let never = "169.254.0.1 169.254.255.254 fe80::1 ::ffff:169.254.0.1 64:ff9b::169.254.0.1 \
            2002:a9fe:1::1 224.0.0.1 255.255.255.255 ff02::1";
        for (addresses, by_default, if_allowed) in [
            (public, Ok(()), Ok(())),
            (local, Err(Refusal::Local), Ok(())),
            (never, Err(Refusal::Never), Err(Refusal::Never)),
        ] {
            for address in addresses.split_whitespace() {
                assert_eq!(check(address, false, &[]), by_default, "{address}");
                assert_eq!(check(address, true, &[]), if_allowed, "{address}");
            }
        }
    }

    #[test]
    fn the_daemon_is_out_of_reach_by_any_of_its_addresses() {
        let at = |address: &str| [address.parse().unwrap()];
        for address in ["127.0.0.1", "0.0.0.0", "::1", "::ffff:127.0.0.1"] {
            assert_eq!(check(address, true, &at("127.0.0.1:7385")), Err(Refusal::Daemon));
            assert_eq!(check(address, true, &at("127.0.0.1:7386")), Ok(()));
        }
        assert_eq!(check("203.0.113.9", true, &at("0.0.0.0:7385")), Err(Refusal::Daemon));
        assert_eq!(check("203.0.113.9", true, &at("127.0.0.1:7385")), Ok(()));
        assert_eq!(check("203.0.113.7", true, &at("0.0.0.0:7385")), Ok(()));
    }
}
