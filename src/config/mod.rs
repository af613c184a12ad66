//! An agent's settings, from its folder or from code.
