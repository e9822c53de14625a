"""The slide viewer: OpenSeadragon in a component, fed by routes on the app's own port."""
