//! Every shortcut against a full sort of all the patients.
