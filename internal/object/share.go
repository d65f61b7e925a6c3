package object

// ShareData replaces each text in o's `data` with the equal one in other's, so that the two take the memory of one.
func (o Object) ShareData(other Object) {
	data := o.Map("data")
	for key, value := range other.Map("data") {
		if text, ok := value.(string); ok && data[key] == text {
			data[key] = text
		}
	}
}
