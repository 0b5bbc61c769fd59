//! Delivery through its handle, against a real Mosquitto and a real file.
