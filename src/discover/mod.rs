//! `flowsentry discover`: finds ONVIF cameras on the network and V4L2 cameras on this machine.
