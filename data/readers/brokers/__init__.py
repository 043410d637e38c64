"""Files of holdings, as a person types them or a broker exports them."""
